"""A transcript that is not UTF-8 is archived and named, and costs nothing that was stored."""

import pytest
from agents import ClaudeSession, CodexSession
from agents.aider import AiderChat
from agents.gemini import GeminiLog
from agents.pi import PiSession
from harness import prompts

from ingest_worker.provider_kit.json_values import as_utf8
from ingest_worker.provider_kit.source_reader import Reading


def saved_as(session, encoding):
    data = session.save().path.read_text("utf-8").encode(encoding)
    session.path.write_bytes(data)
    return data


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
@pytest.mark.parametrize("writer", [ClaudeSession, CodexSession, GeminiLog, PiSession, AiderChat])
def test_it_is_archived_and_named_and_read_once_it_is_utf8(machine, writer, encoding):
    session = writer(machine.home).turn("Water the quinces.")
    data = saved_as(session, encoding)
    [problem] = session.collect(machine, status=3)["problems"]
    assert problem["path"] == str(session.path) and "UTF-8" in problem["reason"]
    assert data in machine.stored_bytes() and machine.found("quinces") == []
    session.save().collect(machine, status=0)
    assert machine.found("quinces") == [session.id]


def test_one_that_names_an_excluded_folder_is_not_archived(machine):
    machine.configure('exclude = ["/work/秘密"]')
    data = saved_as(ClaudeSession(machine.home, cwd="/work/秘密").turn("Hush."), "utf-16")
    machine.scan()
    assert data not in machine.stored_bytes() and machine.sessions() == {}


def test_zeros_that_a_crash_left_at_the_start_cost_only_their_line(machine):
    session = ClaudeSession(machine.home).turn("Water the quinces.").save()
    session.path.write_bytes(b"\0" * 40 + b"\n" + session.encoded())
    machine.scan(status=3)
    assert machine.found("quinces") == [session.id]


@pytest.mark.parametrize("is_gone", [False, True])
def test_events_that_an_earlier_release_parsed_from_one_are_kept(machine, monkeypatch, is_gone):
    session = ClaudeSession(machine.home).turn("Water the quinces.").turn("And the pears.")
    saved_as(session, "utf-16")
    with monkeypatch.context() as released:
        # As 0.1.0 did: the file is archived as it is, and converted for the parser.
        released.setattr("ingest_worker.providers._SHARED_VERSION", 0)
        released.setattr(
            Reading, "_utf8_blocks", lambda self, file, offset: [as_utf8(b"".join(file.blocks()))]
        )
        machine.scan()
    before = machine.json("show", session.id)
    assert prompts(before["events"]) == ["Water the quinces.", "And the pears."]
    if is_gone:
        session.path.unlink()

    for command in (["scan"], ["db", "reparse"], ["scan"]):
        machine.run(*command, status=None)
        after = machine.json("show", session.id)
        assert after["events"] == before["events"]
        assert after["session"]["tokens"] == before["session"]["tokens"]
        assert after["session"]["title"] == before["session"]["title"]
    assert "UTF-8" in machine.scan(status=0)["problems"][0]["reason"]
    assert machine.found("quinces") == [session.id] and machine.json("db", "check")["ok"]
