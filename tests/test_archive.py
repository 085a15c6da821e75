"""The store over time: appends, rewrites, parser fixes and format versions."""

import os
import random

from agents import ClaudeSession
from harness import prompts, texts

from ingest_worker.providers import PROVIDERS
from ingest_worker.providers.claude import prompts as claude_prompts


def stored(machine):
    return machine.sql("SELECT sum(size) FROM chunks")[0][0]


def test_an_append_or_a_rewrite_stores_little_more_than_what_changed(machine):
    noise, session = random.Random(3), ClaudeSession(machine.home).turn("Start.")
    for _ in range(1500):
        session.note("api-request-blob", data=noise.randbytes(4000).hex())
    size = session.save().path.stat().st_size
    machine.scan()
    session.turn("More.").save()
    machine.scan()
    assert stored(machine) == session.path.stat().st_size
    del session.records[5:50]
    session.save()
    machine.scan()
    assert stored(machine) < size * 1.35


def test_a_parser_fix_reaches_sessions_whose_files_are_gone(machine, monkeypatch):
    gone, present = (
        ClaudeSession(machine.home).inject("Rules.").turn("Stop hook feedback: red").turn("Mine.") for _ in "ab"
    )
    gone.save(), present.save()
    with monkeypatch.context() as faulty:
        faulty.setattr(claude_prompts, "_INJECTED_OPENINGS", ())
        machine.scan()
    assert len(machine.found("red", "--human-only")) == 2
    mine = machine.events(gone.id)[3]
    gone.remove()
    monkeypatch.setattr(PROVIDERS["claude"], "version", PROVIDERS["claude"].version + 1)

    machine.scan()
    assert machine.found("red", "--human-only") == [gone.id]
    machine.run("db", "reparse")
    assert machine.found("red", "--human-only") == []
    events = machine.events(gone.id)
    assert (prompts(events), events[3], mine["text"]) == (["Mine."], mine, "Mine.")
    assert texts(events)[1] == "Stop hook feedback: red"
    assert machine.sql("SELECT DISTINCT parser_version FROM events") == [(PROVIDERS["claude"].version,)]


def test_a_newer_format_is_refused_and_left_alone(services):
    services.run("--no-daemon", "scan")
    services.sql("PRAGMA user_version = 99")
    before = (services.data / "history.db").read_bytes()
    for command in ("scan", "list"):
        assert services.json(command, status=1)["error"]["kind"] == "newer_format"
    assert (services.data / "history.db").read_bytes() == before


def test_a_damaged_store_gets_a_message(machine):
    machine.data.mkdir()
    (machine.data / "history.db").write_bytes(b"not a database" * 100)
    assert {machine.json(command, status=1)["error"]["kind"] for command in ("scan", "list")} == {"damaged_archive"}


def test_an_older_copy_of_the_store_gets_its_own_index(machine):
    ClaudeSession(machine.home).turn("Early plum.").save()
    machine.scan()
    backup = (machine.data / "history.db").read_bytes()
    later = ClaudeSession(machine.home).turn("Late damson.").save()
    machine.scan()
    later.remove()
    (machine.data / "history.db").write_bytes(backup)
    replacement = ClaudeSession(machine.home).turn("Greengage.").save()
    machine.scan()
    assert (machine.found("damson"), machine.found("greengage")) == ([], [replacement.id])


def test_the_newest_sessions_are_read_first(machine):
    machine.configure("parsers = 1")
    sessions = [ClaudeSession(machine.home).turn(f"Day {day}.").save() for day in range(6)]
    for day, session in enumerate(sessions, 1):
        os.utime(session.path, (day * 86_400, day * 86_400))
    machine.scan()
    assert machine.sql("SELECT native_id FROM sessions ORDER BY id") == [(s.native_id,) for s in reversed(sessions)]
