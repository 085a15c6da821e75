import json
import signal

import pytest
from agents import ClaudeSession, CodexSession
from harness import texts
from porting.sessions import KEY


def test_each_seam_is_listed_and_what_it_replaced_can_be_read(machine):
    session = (
        ClaudeSession(machine.home)
        .turn("One.", "1")
        .compact(f"First, with {KEY}")
        .turn("Two.", "2")
    )
    session.compact("Second").turn("Three.", "3").save()
    never = CodexSession(machine.home).turn("Short.").save()
    machine.scan()
    fields = ("number", "trigger", "tokens_before", "last_input_tokens", "events_before", "summary")
    assert [
        tuple(map(seam.get, fields))
        for seam in machine.json("compaction", session.id)["compactions"]
    ] == [(1, "auto", 9000, 210, 2, "First, with [REDACTED]"), (2, "auto", 9000, 210, 3, "Second")]
    assert "--pre-compaction 2" in machine.run("compaction", session.id).out
    assert texts(machine.events(session.id, "--pre-compaction", "--limit", 2))[1:] == ["Two.", "2"]
    assert texts(machine.events(session.id, "--pre-compaction", 1)) == ["One.", "1"]
    assert texts(machine.events(session.id, "--pre-compaction", "--last", 1)) == ["2"]
    error = machine.json("show", session.id, "--pre-compaction", 3, status=1)["error"]
    assert error["kind"] == "not_found" and session.id in error["message"]
    error = machine.json("show", never.id, "--pre-compaction", status=1)["error"]
    assert error["kind"] == "not_found" and never.id in error["message"]
    assert "--around 2" in machine.run("show", session.id, 2, status=2).err


def test_the_feed_dates_an_event_of_another_day(machine):
    ClaudeSession(machine.home).turn("Dig.").save()
    assert machine.run("feed", "--last", 1, "-n", 1).out.startswith("2026-03-0")


def test_the_feed_filters_and_goes_on_from_a_cursor(machine):
    session = ClaudeSession(machine.home).prompt("Dig.").shell("dig", "rock", 1).say("No.").save()
    CodexSession(machine.home, "/work/vault").turn("Lock it.").save()

    def fed(*arguments):
        return [
            json.loads(line) for line in machine.run("feed", "--json", *arguments).out.splitlines()
        ]

    (first,) = fed("--last", 1, "-n", 1, "--repo", "orchard")
    assert (first["session_id"], first["event"]["text"]) == (session.id, "No.")
    session.fork().turn("Elsewhere.").save()
    (following,) = fed("--cursor", first["cursor"], "-n", 1, "-p", "claude", "--origin", "human")
    assert following["event"]["text"] == "Elsewhere."
    assert "Bash result [exit 1]" in machine.run("feed", "--failed", "--last", 1, "-n", 1).out
    assert "tool_call" in machine.run("feed", "--kind", "call", status=2).err


@pytest.mark.posix
@pytest.mark.slow
def test_the_feed_is_live_and_masked_and_ends_quietly(machine):
    session = ClaudeSession(machine.home).turn("Old.").save()
    session.collect(machine)
    with (
        machine.popen("feed", "--json") as piped,
        machine.popen("feed", "-p", "codex") as interrupted,
    ):
        try:
            for process in (piped, interrupted):
                assert any("Following" in line for line in process.stderr)
            interrupted.send_signal(signal.SIGINT)
            assert interrupted.wait(30) == 0 and "Traceback" not in interrupted.stderr.read()
            session.prompt(f"Use {KEY}").save()
            assert json.loads(piped.stdout.readline())["event"]["text"] == "Use [REDACTED]"
            piped.stdout.close()
            assert piped.wait(30) == 0 and "Traceback" not in piped.stderr.read()
        finally:
            piped.kill()
            interrupted.kill()
