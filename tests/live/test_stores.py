"""Real agents with sessions of their own: a port leaves those alone, and a restore
brings one back.
"""

import shutil
import sqlite3
from contextlib import closing

import pytest
from agents import ClaudeSession

from live.desk import Desk
from live.story import CHOSEN, ERROR, GOAL, NOTE, begin_work, name_of
from live.test_porting import resumed_twice

DATABASES = {
    "opencode": (".local/share/opencode/opencode.db", "session message part"),
    "hermes": (".hermes/state.db", "sessions messages"),
    "openclaw": (
        ".openclaw/agents/main/agent/openclaw-agent.sqlite",
        "session_nodes session_windows transcript_events",
    ),
}
FOLDERS = {"dsh": [".dsh/sessions"], "cline": [".cline/data/sessions", ".cline/data/db"]}


def rows_of(desk, driver):
    path, tables = DATABASES[driver.name]
    with closing(sqlite3.connect(f"{(desk.home / path).as_uri()}?mode=ro", uri=True)) as db:
        return {
            (table, *row)
            for table in tables.split()
            for row in db.execute(f"SELECT * FROM {table}")
        }


@pytest.mark.parametrize("driver", [one for one in CHOSEN if one.name in DATABASES], ids=name_of)
def test_a_port_changes_no_row_of_another_session(tmp_path, driver):
    with closing(Desk(tmp_path, [driver])) as desk:
        desk.ask(driver, "Count the plums.")
        before = rows_of(desk, driver)
        source = (
            ClaudeSession(desk.home, desk.repository)
            .prompt(GOAL)
            .shell("cat notes.txt", NOTE)
            .say("Read.")
            .save()
        )
        for _ in range(2):
            ported = desk.json(
                "port", source.id, "--to", driver.name, env=driver.environment(desk.model.url)
            )
        assert before < rows_of(desk, driver)
        sent = desk.ask(driver, "What is left?", resume=ported["session_id"]).first
        assert NOTE in sent and "plums" not in sent


@pytest.mark.parametrize("driver", [one for one in CHOSEN if one.name in FOLDERS], ids=name_of)
def test_a_session_resumes_from_its_restored_files_alone(tmp_path, driver):
    with closing(Desk(tmp_path, [driver])) as desk:
        begin_work(desk, driver)
        session = desk.only_session(driver)
        for folder in FOLDERS[driver.name]:
            shutil.rmtree(desk.home / folder)
        desk.run("restore", session)
        resumed_twice(desk, driver, session, GOAL, NOTE, ERROR)
