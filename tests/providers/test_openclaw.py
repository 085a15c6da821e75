import json

import zstandard
from agents.base import json_lines, write, write_rows
from agents.openclaw import SCHEMA, OpenClawFileSession, OpenClawSession
from harness import prompts, texts
from samples import check_trajectories, needs_samples, scanned


def test_files_rows_and_every_kind_of_archive_are_read_once(machine):
    filed = OpenClawFileSession(machine.home).turn("Feed the hens.").save()
    filed.collect(machine)
    moved = (
        OpenClawSession(machine.home, native_id=filed.native_id)
        .turn("Feed the hens.")
        .turn("Shut the coop.")
        .save()
    )
    reset, deleted, cold, frozen = (
        OpenClawSession(machine.home).turn(f"Egg {n}.") for n in range(4)
    )
    folder = filed.path.parent
    write(moved.path.with_name(f"{moved.path.name}.reindex-lock.sqlite"), b"")

    def wrapped(session):
        events = [
            {"kind": "event", "row": {"event_json": json.dumps(entry)}}
            for entry in session.entries()
        ]
        return zstandard.compress(
            json_lines([{"kind": "header", "sessionId": session.native_id}, *events])
        )

    name = f"{'a' * 64}.jsonl.zst"
    write(folder / "cold" / name, wrapped(cold))
    write(
        folder / f"{reset.native_id}.jsonl.reset.2026-03-02T10-00-00.000Z.zst",
        zstandard.compress(json_lines(reset.entries())),
    )
    for ending in (".trajectory.jsonl", ".checkpoint.1.jsonl", ".jsonl.bak.1", ".jsonl.lock"):
        write(folder / f"other{ending}", json_lines(reset.entries()))
    archived = {
        "session_id": deleted.native_id,
        "encoding": "identity",
        "archive_blob": json_lines(deleted.entries()),
    }
    chilled = [
        {"session_id": cold.native_id, "archive_name": name},
        {"session_id": frozen.native_id, "archive_blob": wrapped(frozen)},
    ]
    write_rows(
        moved.path,
        SCHEMA,
        session_transcript_archives=[archived],
        session_transcript_cold_archives=chilled,
    )
    assert moved.collect(machine)["problems"] == []
    titles = {name: session["title"] for name, session in machine.sessions().items()}
    assert titles == {moved.id: "Feed the hens."} | {
        one.id: f"Egg {n}." for n, one in enumerate((reset, deleted, cold, frozen))
    }
    assert texts(machine.events(moved.id)) == ["Feed the hens.", "Done.", "Shut the coop.", "Done."]


def test_only_a_persons_words_are_prompts_and_side_entries_do_not_move_the_tip(machine):
    session = OpenClawSession(machine.home)
    envelope = (
        'System: [noon] Exec done\n\nSender (untrusted metadata):\n```json\n{"id": 1}\n```\n\n'
    )
    session.turn(f"{envelope}[Mon 2026-03-02 09:00 UTC] Is the gate shut?")
    session.turn("Look around the yard.", "HEARTBEAT_OK").turn("[cron:7 dusk] Count the hens.")
    session.entry(
        "message",
        message={"role": "user", "content": "Relayed.", "provenance": {"kind": "inter_session"}},
    )
    aside = {"role": "assistant", "content": "Sent by text.", "model": "delivery-mirror"}
    session.entry("message", message=aside, appendMode="side", parentId=None).prompt("Lock it.")
    session.save().collect(machine)
    events = machine.events(session.id)
    assert prompts(events) == ["Is the gate shut?", "Lock it."]
    assert (texts(events, abandoned=True), machine.session(session.id)["model"]) == (
        ["Sent by text."],
        "pear-1",
    )


@needs_samples
def test_a_checkpoint_is_no_session(machine):
    [session] = scanned(machine, "openclaw/jsonl-with-index").values()
    assert [event["kind"] for event in machine.events(session["id"])] == [
        "user",
        "thinking",
        "assistant",
    ]


@needs_samples
def test_a_leaf_moves_the_tip(machine):
    [session] = scanned(machine, "openclaw/sqlite-branches").values()
    assert (session["title"], session["parent_id"], session["relation"]) == (
        "Named session",
        "openclaw:s-parent",
        "fork",
    )
    assert [event["abandoned"] for event in machine.events(session["id"])] == [
        False,
        False,
        True,
        False,
        False,
        False,
    ]


@needs_samples
def test_another_readers_answers(machine):
    check_trajectories(machine, "openclaw/trajectory")
