"""Compaction, `switch` and hook trust, in the two agents that CI runs."""

import re
from contextlib import closing
from dataclasses import replace

import pytest

from live.desk import Desk
from live.drivers import Codex
from live.model import ASIDE
from live.story import CLAUDE, CODEX, CONSTRAINT, ERROR, GOAL, NOTE, begin_work, injected, name_of

FULL_WINDOW = 999_000


@pytest.fixture
def desk(tmp_path):
    with closing(Desk(tmp_path, [CLAUDE, CODEX])) as desk:
        yield desk


@pytest.mark.parametrize("driver", [CLAUDE, CODEX], ids=name_of)
def test_the_instructions_come_back_after_a_compaction(desk, driver):
    desk.integrate(driver)
    desk.commit({"notes.txt": NOTE})
    desk.scan()  # On a busy machine, a hook that has to start the services runs out of time.
    filling = replace(driver.shell("true"), input_tokens=FULL_WINDOW)
    turn = desk.ask(driver, f"{GOAL}. {CONSTRAINT}.", driver.shell("cat notes.txt"), filling)
    before, after = turn.requests[-2:]
    assert NOTE in before.text
    assert not injected(before.text)
    # The agent compacted: the model's summary stands in place of the tool output.
    assert ASIDE in after.text
    assert NOTE not in after.text
    (context,) = injected(after.text)
    assert GOAL in context
    assert CONSTRAINT in context


@pytest.mark.parametrize(("first", "second"), [(CLAUDE, CODEX), (CODEX, CLAUDE)], ids=name_of)
def test_the_prompt_of_a_switch_brings_the_handoff(desk, first, second):
    begin_work(desk, first)
    program, *options, prompt = desk.json("switch", second.name, "--print")["launch"]
    assert program == second.program.name
    # Claude Code attaches a file that a prompt mentions. Codex leaves it to the model to read.
    reading = (
        [second.shell(f"cat {re.search('Read (.+) and continue', prompt)[1]}")]
        if second is CODEX
        else []
    )
    turn = desk.ask(second, prompt, *reading, options=options)
    for text in (GOAL, CONSTRAINT, ERROR):
        assert text not in prompt
        assert text in turn.last
    assert desk.thread_sessions() == {desk.only_session(first), desk.only_session(second)}


def test_codex_runs_no_hook_that_the_person_has_not_trusted(desk):
    desk.integrate(CLAUDE, CODEX)
    begin_work(desk, CLAUDE)
    turn = desk.ask(Codex(trusts_hooks=False), "continue")
    assert not injected(turn.first)
    assert CONSTRAINT not in turn.first
    assert desk.json("verify", "codex", status=None)["agents"][0]["effective"] != "working"
