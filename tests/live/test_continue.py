"""A person leaves one agent, opens another in the same repository and types only "continue"."""

import re
from contextlib import closing
from typing import NamedTuple

import pytest

from gateway_cli import install
from live.desk import Desk, Turn
from live.drivers import Driver
from live.story import CHOSEN, CLAUDE, CODEX, CONSTRAINT, ERROR, GOAL, NOTE, begin_work, injected

HOOKED = [one for one in CHOSEN if one.name in install.names() and install.agent(one.name).proven]
SETTINGS = [("warm", "thread"), ("stopped", "threadless")]
# The pair that CI runs meets the other two combinations on its way back.
CASES = [
    (CLAUDE, other, *setting) for other in HOOKED if other is not CLAUDE for setting in SETTINGS
]
CASES += [(CODEX, CLAUDE, "warm", "threadless"), (CODEX, CLAUDE, "stopped", "thread")]


class Handover(NamedTuple):
    desk: Desk
    first: Driver
    second: Driver
    has_thread: bool
    turn: Turn

    @property
    def opening(self):
        """The earliest request in which the second agent can have the context."""
        return self.turn.requests[len(self.second.before_context)].text


def label(case):
    first, second, services, thread = case
    return f"{first.name}-to-{second.name}-{services}-{thread}"


@pytest.fixture(scope="module", params=CASES, ids=label)
def handover(request, tmp_path_factory):
    first, second, services, thread = request.param
    with closing(Desk(tmp_path_factory.mktemp(label(request.param)), [first, second])) as desk:
        desk.integrate(first, second)
        begin_work(desk, first)
        # Without a thread nothing here scans, so finding the first session is up to the hooks.
        if thread == "thread":
            desk.run("thread", "create", "--session", desk.only_session(first))
        desk.run("services", "start" if services == "warm" else "stop")
        assert {bool(pid) for pid in desk.pids().values()} == {services == "warm"}
        turn = desk.ask(
            second, "continue", *second.before_context, *second.mcp("search", {"query": "quokka"})
        )
        yield Handover(desk, first, second, thread == "thread", turn)


def test_the_goal_the_constraint_and_the_last_error_arrive_once(handover):
    (context,) = injected(handover.opening)
    assert GOAL in context
    assert CONSTRAINT in context
    assert ERROR in context


def test_the_skill_is_offered(handover):
    skill = next(handover.desk.home.glob(".*/**/skills/threadline/SKILL.md")).read_text("utf-8")
    description = re.search(r"^description: \W*([\w ]{10,})", skill, re.MULTILINE)[1]
    # The bare name proves nothing, since the MCP server has it too.
    # Codex lists a skill by its path alone.
    listing = (
        "threadline/SKILL.md"
        if handover.second is CODEX
        else rf"threadline\b.{{0,80}}{description}"
    )
    assert re.search(listing, handover.turn.first, re.DOTALL)


def test_a_search_through_mcp_brings_a_hit_to_the_model(handover):
    before, after = handover.turn.requests[-2:]
    assert NOTE not in before.text
    assert NOTE in after.text


def test_the_injected_text_is_not_a_search_hit(handover):
    desk = handover.desk
    assert CONSTRAINT in handover.turn.last
    second = desk.only_session(handover.second)
    assert second in desk.found("Stopping here"), (
        "the second session is not indexed, so this would show nothing"
    )
    for text in (CONSTRAINT, ERROR):
        assert set(desk.found(text)) == {desk.only_session(handover.first)}


def test_verify_has_seen_the_hook_work(handover):
    # `verify` changes nothing, and believes a firing only once its session is in the archive.
    handover.desk.scan()
    assert handover.desk.json("verify", handover.second.name)["agents"][0]["effective"] == "working"


def test_the_second_session_joins_the_work(handover):
    desk = handover.desk
    both = {desk.only_session(handover.first), desk.only_session(handover.second)}
    if handover.has_thread:
        assert desk.thread_sessions() == both
    else:
        # A hook makes no thread, but the next agent is told of both sessions.
        assert desk.json("status")["thread"] is None
        assert set(desk.json("context")["session_ids"]) == both
