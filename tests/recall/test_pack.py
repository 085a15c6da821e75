from pathlib import Path

import pytest
from porting.sessions import KEY

TASK = "Add a retry with backoff for the irrigation webhook"


@pytest.fixture
def source(project):
    project.session().turn("Add a test for the gate.").save()
    session = project.session().turn("Rename the shed.")
    session.prompt(f"The irrigation webhook drops events, so retry it. key {KEY}").edit("hooks.py", "a", "b")
    session.shell("make test", "TimeoutError: no ack", 1).say(
        "I chose exponential backoff because the vendor throttles."
    )
    for number in range(30):
        session.turn(f"Is the webhook retry number {number} logged for the irrigation team? " * 4, "It is. " * 30)
    session.save()
    project.run("scan")
    return session


def test_a_pack_holds_the_spans_decisions_and_files_within_its_budget(project, source):
    packed = project.json("pack", TASK, "--budget", "0.8k")
    assert packed["estimated_tokens"] <= 800 and {span["session_id"] for span in packed["sources"]} == {source.id}
    assert all(part in packed["text"] for part in ("drops events", "claims: I chose exponential", "`hooks.py`"))
    assert KEY not in packed["text"] and "the shed." not in packed["text"].partition("\n- ")[2]
    assert "You are working on" in project.run("pack", TASK, "--format", "system").out


def test_a_pack_can_be_a_session_that_is_never_a_hit(project, machine, source):
    written = project.json("pack", TASK, "--to", "codex")["written"]
    assert "exponential backoff" in Path(written["path"]).read_text() and written["resume"][0] == "codex"
    assert machine.found("exponential backoff") == [source.id]


def test_a_short_task_finds_the_message_that_says_it_among_much_tool_output(project):
    session = project.session().prompt("Add retries with an exponential backoff to the delivery of every pump alarm.")
    for number in range(60):
        session.shell(f"probe {number}", "sensor offline")
    session.save()
    project.run("scan")
    assert project.json("pack", "alarm backoff")["relevant"] and not project.json("pack", "alarm clock")["relevant"]


def test_an_unrelated_task_gets_nothing(project, source):
    packed = project.json("pack", "Add a test that renders spheres with soft shadows", "--to", "codex")
    assert (packed["relevant"], packed["text"], packed["written"]) == (False, "", None)
    assert packed["notices"][0]["kind"] == "nothing_relevant"
