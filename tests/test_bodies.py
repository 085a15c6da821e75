"""Bodies share blocks, and each is still changed, removed and mended alone."""

import random
import sqlite3
import tarfile
from contextlib import closing

import pytest
from agents import ClaudeSession
from faults.damage import flip_in_body
from harness import ROOT

from ingest_worker.providers.claude import Claude, prompts
from threadline.store import bodies
from threadline.store.database import snapshot


def stored(machine):
    with snapshot(machine.data / "history.db") as db:
        return {event: bodies.unpack_body(packed) for event, packed in bodies.every_body(db)}


def blocks(machine):
    return machine.sql("SELECT count(*) FROM bodies")[0][0]


def texts(machine, session):
    return [event["text"] for event in machine.events(session.id)]


def test_any_run_of_writes_leaves_each_body_stored_once(monkeypatch):
    monkeypatch.setattr(bodies, "BLOCK_BYTES", 400)
    chance, expected, last = random.Random(1), {}, 0

    def made_up():
        return bodies.pack_body(bodies.Body("x" * chance.choice([0, 10, 90, 900]) + str(last)))

    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE bodies (event INTEGER PRIMARY KEY, data BLOB NOT NULL)")
        for _ in range(40):
            new = {last + step: made_up() for step in range(1, chance.randint(2, 12))}
            bodies.insert(db, new)
            expected |= new
            last = max(new)
            changes = {
                event: chance.choice([None, made_up()])
                for event in chance.sample(sorted(expected), min(len(expected), 3))
            }
            bodies.rewrite(db, changes)
            expected = {event: body for event, body in (expected | changes).items() if body}
            assert list(bodies.every_body(db)) == sorted(expected.items())
        reader = bodies.BodyReader(db)
        for event in chance.sample(range(last + 2), last + 2):
            assert reader.packed(event) == expected.get(event, b"")
        assert db.execute("SELECT count(*) FROM bodies").fetchone()[0] < len(expected) * 0.7


def test_compacting_joins_appends_and_forgetting_takes_only_its_own_blocks(machine):
    kept, private = ClaudeSession(machine.home), ClaudeSession(machine.home)
    for session, word in ((kept, "quince"), (private, "xqzprivate")):
        for number in range(3):
            session.turn(f"{word} {number}").save()
            machine.scan()
    before = stored(machine)
    assert blocks(machine) == 6
    machine.run("db", "compact")
    assert (blocks(machine), stored(machine)) == (2, before)
    said = texts(machine, kept)
    machine.run("forget", private.id, "--purge", "--yes")
    assert b"xqzprivate" not in machine.stored_bytes()
    assert texts(machine, kept) == said and machine.json("db", "check")["ok"]


def test_a_replay_that_drops_a_blocks_first_event_keeps_the_others(machine, monkeypatch):
    session = ClaudeSession(machine.home).inject("xqzdropped").turn("Prune it.").save()
    machine.scan()
    first, *rest = texts(machine, session)
    assert "xqzdropped" in first and blocks(machine) == 1
    monkeypatch.setattr(prompts, "is_flagged_injected", lambda record: False)
    split = prompts.split
    monkeypatch.setattr(prompts, "split", lambda said: split([s for s in said if s != first]))
    monkeypatch.setattr(Claude, "version", Claude.version + 1)
    machine.scan()
    assert texts(machine, session) == rest == [body.text for body in stored(machine).values()]
    assert machine.json("db", "check")["ok"]


@pytest.mark.parametrize("seq", [0, 1, 3])
def test_a_repair_leaves_no_body_of_an_event_that_was_gone(machine, seq):
    session = ClaudeSession(machine.home).turn("Prune it.").turn("Graft it.").save()
    machine.scan()
    said = texts(machine, session)
    machine.sql("DELETE FROM events WHERE seq = ?", seq)
    assert machine.json("db", "repair", "--apply")["problems"] == []
    assert sorted(texts(machine, session)) == sorted(said)
    assert sorted(body.text for body in stored(machine).values()) == sorted(said)


def test_a_damaged_block_does_not_keep_a_rewritten_file_from_being_read(machine):
    session = ClaudeSession(machine.home, native_id="hedge").turn("Survey it.")
    session.shell("ls", "nests").turn("Fell it.").save()
    machine.scan()
    said = texts(machine, session)
    flip_in_body(machine, "hedge")
    session.path.write_bytes(b"\n" + session.path.read_bytes())
    machine.scan()
    assert texts(machine, session) == said and machine.json("db", "check")["ok"]


def test_a_damaged_block_of_a_fork_stops_no_scan_forgetting_or_repair(machine):
    original = ClaudeSession(machine.home).turn("Dig the bed.").save()
    first = original.fork("plain").turn("Plant a pear.").save()
    original.now = first.now
    second = original.fork("plain").turn("Plant a quince.").save()
    machine.scan()
    flip_in_body(machine, second.native_id)
    first.turn("Water it.").save()
    machine.scan()
    machine.run("forget", original.id, "--yes")
    assert machine.json("db", "repair", "--apply")["problems"] == []
    assert machine.session(second.id)["title"] == "Plant a quince."


def test_a_damaged_block_does_not_keep_an_append_from_being_read(machine):
    session = ClaudeSession(machine.home).turn("Survey it.")
    call = session.call("Bash", {"command": "ls"})
    session.save()
    machine.scan()
    flip_in_body(machine, session.native_id)
    session.result(call, "nests").turn("Spare the quince.").save()
    machine.scan()
    assert machine.found("quince") == [session.id]
    assert machine.json("db", "repair", "--apply")["problems"] == []
    assert texts(machine, session)[0] == "Survey it."


def test_the_bodies_of_the_first_release_are_joined_unchanged(machine, tmp_path):
    with tarfile.open(ROOT / "tests/formats/0.1.0.tar.gz") as packed:
        packed.extractall(tmp_path, **{"filter": "data"} if hasattr(tarfile, "data_filter") else {})
    machine.scan("--provider", "amp")
    before, rows = stored(machine), blocks(machine)
    machine.run("db", "compact")
    assert stored(machine) == before and blocks(machine) < rows / 2
    assert machine.json("db", "check")["ok"]
