"""Agents that keep sessions as plain files find what threadline puts there, whatever the folder or
the prompt.
"""

import shutil
from contextlib import closing

import pytest
from agents import ClaudeSession

from live.desk import Desk
from live.story import CHOSEN, ERROR, GOAL, NOTE, begin_work, name_of

SESSIONS = {
    "continue": ".continue/sessions",
    "copilot": ".copilot/session-state",
    "gemini": ".gemini/tmp",
    "grok": ".grok/sessions",
    "kimi": ".kimi-code/sessions",
    "pi": ".pi/agent/sessions",
    "qwen": ".qwen/projects",
}
pytestmark = pytest.mark.parametrize(
    "driver", [one for one in CHOSEN if one.name in SESSIONS], ids=name_of
)


def test_a_session_resumes_after_its_folder_was_deleted(tmp_path, driver):
    with closing(Desk(tmp_path, [driver])) as desk:
        begin_work(desk, driver)
        session, folder = desk.only_session(driver), desk.home / SESSIONS[driver.name]
        before = {str(path): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        shutil.rmtree(folder)
        restored = desk.json("restore", session)["files"]
        assert restored and all((folder / path).read_bytes() == before[path] for path in restored)
        sent = desk.ask(driver, "What is left?", resume=session).first
    assert all(part in sent for part in (GOAL, NOTE, ERROR))


def test_an_awkward_port_is_found_beside_the_agents_own_session(tmp_path, driver):
    prompts = ["/srv/ledger is full", "? marks the unpaid rows"]
    with closing(Desk(tmp_path, [driver])) as desk:
        desk.repository = desk.repository.rename(desk.home / f"My Shop_v2.0 (旧) 🍐 ~{'账' * 25}")
        desk.ask(driver, "Hello")
        source = (
            ClaudeSession(desk.home, desk.repository)
            .turn(prompts[0], "Emptied.")
            .turn(prompts[1], "Noted.")
        )
        ported = desk.json("port", source.save().id, "--to", driver.name)["session_id"]
        sent = desk.ask(driver, "What is left?", resume=ported).first
    assert all(prompt in sent for prompt in prompts)
