"""The store over time: appends, rewrites, parser fixes and format versions."""

import os
import random
import shutil
from contextlib import closing

import pytest
from agents import ClaudeSession, CodexSession
from harness import prompts, read
from msgspec import msgpack

from ingest_worker import providers
from ingest_worker.discovery import catalog
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.sources import Source, database_rows
from ingest_worker.providers.claude import Claude
from ingest_worker.providers.claude import prompts as claude_prompts
from threadline.config.settings import Settings
from threadline.store import blobs
from threadline.store.database import open_for_writing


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
        ClaudeSession(machine.home).inject("Rules.").turn("Stop hook feedback: red").turn("Mine.")
        for _ in "ab"
    )
    gone.save(), present.save()
    with monkeypatch.context() as faulty:
        faulty.setattr(claude_prompts, "_INJECTED_OPENINGS", ())
        machine.scan()
    assert len(machine.found("red", "--human-only")) == 2
    before = machine.events(gone.id)
    gone.remove()
    monkeypatch.setattr(Claude, "version", Claude.version + 1)

    machine.scan()
    assert machine.found("red", "--human-only") == []
    events = machine.events(gone.id)
    assert prompts(events) == ["Mine."]
    assert [(one["seq"], one["text"]) for one in events] == [
        (one["seq"], one["text"]) for one in before
    ]
    assert machine.sql("SELECT DISTINCT parser_version FROM events") == [
        (providers.version_of("claude"),)
    ]


def test_an_append_is_read_although_the_parsers_notes_have_changed_shape(machine):
    session = ClaudeSession(machine.home).turn("Early plum.")
    session.save().collect(machine)
    [(saved,)] = machine.sql("SELECT data FROM checkpoints")
    earlier = msgpack.decode(blobs.decompress(saved)) | {"state": ["of another release"]}
    machine.sql("UPDATE checkpoints SET data = ?", blobs.compress(msgpack.encode(earlier)))
    assert prompts(read(machine, session.turn("Late damson."))) == ["Early plum.", "Late damson."]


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
    assert {machine.json(command, status=1)["error"]["kind"] for command in ("scan", "list")} == {
        "damaged_archive"
    }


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
    assert machine.sql("SELECT native_id FROM sessions ORDER BY id") == [
        (s.native_id,) for s in reversed(sessions)
    ]


@pytest.mark.parametrize("backup_first", [False, True])
def test_an_older_copy_only_adds_what_it_alone_has(machine, backup_first):
    session = ClaudeSession(machine.home).turn("Keep.").note("custom-title", customTitle="Old name")
    branch_point = session.tip
    session.turn("Undone.").save()
    if backup_first:
        machine.configure('default_roots = false\n[roots]\nclaude = ["~/backup"]')
    shutil.copytree(machine.home / ".claude", machine.home / "backup")
    session.tip = branch_point
    session.turn("Instead.").note("custom-title", customTitle="New name").save()
    machine.scan()
    machine.configure('[roots]\nclaude = ["~/backup"]')
    for command in (["scan"], ["db", "reparse"], ["scan"]):
        machine.run(*command)
        events = machine.events(session.id)
        assert machine.session(session.id)["title"] == "New name"
        assert (prompts(events), prompts(events, abandoned=True)) == (
            ["Keep.", "Instead."],
            ["Undone."],
        )
    with (machine.home / "backup" / session.path.relative_to(machine.home / ".claude")).open(
        "ab"
    ) as copy:
        copy.write(ClaudeSession(machine.home).prompt("Only on the laptop.").encoded())
    machine.scan()
    assert prompts(machine.events(session.id)) == ["Keep.", "Instead.", "Only on the laptop."]


def test_output_that_the_agent_later_clears_stays_searchable(machine):
    session = ClaudeSession(machine.home).prompt("Look.").shell("cat zoo", "one walrus").save()
    machine.scan()
    session.path.write_bytes(
        session.encoded().replace(b"one walrus", b"[Old tool result content cleared]")
    )
    for command in (["scan"], ["db", "reparse"]):
        machine.run(*command)
        assert machine.found("walrus") == [session.id]


@pytest.mark.parametrize("writer", [ClaudeSession, CodexSession])
def test_the_archive_alone_can_be_indexed_searched_and_exported(machine, writer):
    session = (
        writer(machine.home)
        .prompt("Go.")
        .think("A soil sensor.")
        .shell("make calibrate", "no probe", 4)
        .save()
    )
    machine.scan()
    before = machine.events(session.id)
    session.remove()
    machine.scan()
    machine.run("db", "reindex")
    assert machine.sessions()[session.id]["source_missing"]
    for text, kind in {
        "soil sensor": "thinking",
        "make calibrate": "tool_call",
        "no probe": "tool_result",
    }.items():
        assert [(hit["session_id"], hit["kind"]) for hit in machine.hits(text)] == [
            (session.id, kind)
        ]
    exported = machine.json("export", session.id, "--format", "json")
    assert (exported["events"], "".join(exported["originals"][0]["records"]).encode()) == (
        before,
        session.encoded(),
    )
    session.save()
    assert (machine.scan()["missing"], machine.events(session.id)) == (0, before)


def test_a_new_session_is_not_taken_for_one_in_its_database_with_the_same_change_key(tmp_path):
    def wanted(*keys):
        sources = [
            Source(key, key, [database_rows(tmp_path / "agent.db", "rows", "alike", 0)])
            for key in keys
        ]
        to_read, _ = catalog.register(db, "goose", Listing(tmp_path), sources, Settings())
        for one in to_read:
            query = "UPDATE sources SET stamp = ?, parser_version = ? WHERE id = ?"
            db.execute(query, (one.source.stamp, providers.version_of("goose"), one.id))
        return [one.source.key for one in to_read]

    with closing(open_for_writing(tmp_path / "history.db")) as db:
        assert [wanted("a", "b"), wanted("a", "b", "c"), wanted("c", "b", "a")] == [
            ["a", "b"],
            ["c"],
            [],
        ]
