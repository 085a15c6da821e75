"""A checkpoint is a thread's notes at one moment, with how far its sessions and its work tree had got."""

import secrets
import sqlite3

from continuity_service.threads import NOTES, Threads, resolve, tidy_note
from continuity_service.work_db import note
from threadline.clock import now, timestamp
from threadline.redaction import redact
from threadline.v1 import continuity_pb2 as pb
from threadline.v1.history_pb2 import Span


def create(db: sqlite3.Connection, thread: pb.Thread, label: str, tree: pb.WorkTree | None) -> pb.Checkpoint:
    row = db.execute("SELECT * FROM threads WHERE id = ?", (thread.id,)).fetchone()
    checkpoint = pb.Checkpoint(
        id=secrets.token_hex(4),
        thread_id=thread.id,
        label=tidy_note("label", label),
        created_at=timestamp(now()),
        notes=pb.Notes(**{name: row[name] for name in NOTES}),
        tree=tree,
        sources=[Span(session_id=one.id, range=f"0..{one.event_count - 1}") for one in thread.sessions],
    )
    if tree:
        checkpoint.tree.head = redact(tree.head)
        checkpoint.tree.dirty[:] = map(redact, tree.dirty)
    values = (checkpoint.id, thread.id, row["summary_is_derived"], checkpoint.SerializeToString())
    db.execute("INSERT INTO checkpoints VALUES (?, ?, ?, ?)", values)
    note(db, thread.id, "checkpoint", f"Checkpoint {checkpoint.id} was made.")
    return checkpoint


def get(db: sqlite3.Connection, typed: str) -> pb.Checkpoint:
    found = resolve(db, "checkpoints", typed, "`threadline thread checkpoint list` shows the ids.")
    return pb.Checkpoint.FromString(db.execute("SELECT data FROM checkpoints WHERE id = ?", (found,)).fetchone()[0])


def of_thread(db: sqlite3.Connection, thread: str) -> list[pb.Checkpoint]:
    rows = db.execute("SELECT data FROM checkpoints WHERE thread = ? ORDER BY rowid DESC", (thread,))
    return [pb.Checkpoint.FromString(row[0]) for row in rows]


def update(db: sqlite3.Connection, request: pb.UpdateCheckpointRequest) -> pb.Checkpoint:
    checkpoint = get(db, request.checkpoint)
    for field, text in request.ListFields():
        if field.name != "checkpoint":
            setattr(checkpoint if field.name == "label" else checkpoint.notes, field.name, tidy_note(field.name, text))
    db.execute(
        "UPDATE checkpoints SET data = ?, summary_is_derived = summary_is_derived AND NOT ? WHERE id = ?",
        (checkpoint.SerializeToString(), request.HasField("summary"), checkpoint.id),
    )
    return checkpoint


def restore(threads: Threads, thread: pb.Thread, checkpoint: pb.Checkpoint) -> pb.Checkpoint:
    """Returns the checkpoint that holds the notes as they were."""
    db = threads.db
    saved = create(db, thread, f"Before restoring {checkpoint.id}", None)
    derived = db.execute("SELECT summary_is_derived FROM checkpoints WHERE id = ?", (checkpoint.id,)).fetchone()[0]
    threads.set_notes(thread.id, {name: getattr(checkpoint.notes, name) for name in NOTES}, derived)
    note(db, thread.id, "restored", f"The notes of checkpoint {checkpoint.id} were restored.")
    return saved


def clear_derived_summaries(db: sqlite3.Connection, thread: str) -> None:
    db.execute("UPDATE threads SET summary = '' WHERE id = ? AND summary_is_derived", (thread,))
    for (checkpoint,) in db.execute(
        "SELECT id FROM checkpoints WHERE thread = ? AND summary_is_derived", (thread,)
    ).fetchall():
        update(db, pb.UpdateCheckpointRequest(checkpoint=checkpoint, summary=""))
