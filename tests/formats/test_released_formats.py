"""Every release opens the data directories of those before it.

scripts/make_format_sample.py makes one.
"""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from agents import ClaudeSession
from harness import Machine

from formats.story import orchard
from threadline.store.keys import bytes_fingerprint, fingerprint

SAMPLES = sorted(Path(__file__).parent.glob("*.tar.gz"))
# A later release may add keys.
# It may also word, rank and cut differently, and time has passed since.
_FREE = {"notices", "snippet", "highlights", "score", "next_cursor", "exported_at", "version"}


def same_keys(reply, model):
    """The reply, without the keys that the sample's release did not have."""
    if isinstance(reply, dict) and isinstance(model, dict):
        return {
            key: same_keys(reply.get(key, "the key is gone"), value)
            for key, value in model.items()
            if key not in _FREE
        }
    if isinstance(reply, list) and isinstance(model, list) and len(reply) == len(model):
        return list(map(same_keys, reply, model))
    return reply


def sessions_of(reply):
    return {(hit["session_id"], hit["title"], hit["repo"]) for hit in reply["hits"]}


def layouts(machine):
    found = set()
    for name in ("history.db", "work.db"):
        with closing(sqlite3.connect(machine.data / name)) as db:
            found.update(db.execute("SELECT ?, name, sql FROM sqlite_master", (name,)))
    return found


def test_there_is_a_sample():
    assert SAMPLES and all(sample.stat().st_size < 300_000 for sample in SAMPLES)


def test_stored_keys_are_the_same_in_every_release_and_on_every_python():
    assert fingerprint() == bytes_fingerprint(b"") == 0x2D06800538D394C2 - 2**63  # XXH3 of no bytes
    # Python 3.11 does not know the shaking face, and so escapes it in a list, which later versions
    # do not.
    spelled = "\0".join(["é", "None", r"{'a': ['\xe9\U0001fae8']}"])
    assert fingerprint("é", None, {"a": ["é\U0001fae8"]}) == bytes_fingerprint(spelled.encode())


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_a_released_data_directory_opens_whole(machine, tmp_path, sample):
    with tarfile.open(sample) as packed:
        packed.extractall(tmp_path, **{"filter": "data"} if hasattr(tarfile, "data_filter") else {})
    recorded, project = json.loads((tmp_path / "answers.json").read_bytes()), orchard(machine)
    machine.env |= {"USER": "ada", "THREADLINE_HOST_NAME": "example"}
    assert machine.json("db", "check")["ok"]
    machine.scan(
        "--provider", "amp"
    )  # A worker upgrades the formats as it starts. This agent has nothing in it.
    assert machine.json("db", "check")["notices"] == []
    for answer in recorded["answers"]:
        model = answer["reply"]
        reply = project.json(*answer["command"])
        if answer["command"][0] == "search":  # It may rank anew, and find more.
            assert sessions_of(reply) >= sessions_of(model), answer["command"]
        else:
            assert same_keys(reply, model) == same_keys(model, model), answer["command"]

    sessions = machine.sessions()
    assert {session["provider"] for session in sessions.values()} == {
        "claude",
        "codex",
        "gemini",
        "opencode",
    }
    assert [name for name, session in sessions.items() if session["source_missing"]] == [
        "claude:gone"
    ]
    assert machine.events("claude:main")[0]["attachments"][0]["media_type"] == "image/png"
    assert machine.found("medlar") == ["claude:gone"]
    assert [note["text"] for note in project.json("board", "read")["notes"]] == ["Mind the frost."]
    assert [(task["title"], task["state"]) for task in project.json("task", "list")["tasks"]] == [
        ("Burn the cuttings", "claimed")
    ]

    # A released migration that is edited would reach new archives only.
    fresh = Machine(tmp_path / "fresh", "inline")
    fresh.scan("--provider", "amp")
    orchard(fresh).run("board", "post", "New.", env={"USER": "ada"})
    assert layouts(machine) == layouts(fresh)

    # It goes on being an archive: its originals parse and return, and what was forgotten stays so.
    events = machine.events("claude:main")
    machine.run("db", "reparse")
    assert [(one["seq"], one["text"]) for one in machine.events("claude:main")] == [
        (one["seq"], one["text"]) for one in events
    ]
    assert (
        Path(project.json("restore", "claude:gone")["path"]).read_text("utf-8") == recorded["gone"]
    )
    ClaudeSession(machine.home, native_id="forgotten").turn("A private matter.").save()
    new = ClaudeSession(machine.home, native_id="new").turn("A new matter.").save()
    machine.scan()
    assert machine.found("matter") == [new.id] and machine.json("db", "check")["ok"]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_totals_stand_while_an_upgrade_has_sessions_left_to_count(
    machine, tmp_path, monkeypatch, sample
):
    with tarfile.open(sample) as packed:
        packed.extractall(tmp_path, **{"filter": "data"} if hasattr(tarfile, "data_filter") else {})
    before = machine.sql("SELECT sum(prompt_count), sum(output) FROM sessions WHERE visible")
    monkeypatch.setattr("ingest_worker.archive.upgrades._RECOUNT_SECONDS", -1)
    machine.scan("--provider", "amp")
    totals = machine.json("stats")["totals"]
    assert [(totals["prompt_count"], totals["tokens"]["output"])] == before and machine.json(
        "db", "check"
    )["ok"]
    machine.scan()
    assert (
        machine.sql("SELECT session FROM tallied WHERE basis IS NULL") == []
        and machine.json("db", "check")["ok"]
    )
