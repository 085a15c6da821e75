"""A checkpoint is a thread's notes at one moment, with how far its sessions and its work tree had
got.
"""

import secrets
import sqlite3

from continuity_service import places
from continuity_service.threads.thread_store import (
    NOTES,
    VISIBLE,
    Threads,
    masked_notes,
    resolve,
    tidy_note,
)
from continuity_service.work_db import note
from threadline.redaction import redact, redact_all
from threadline.system.clock import now, timestamp
from threadline.v1 import continuity_pb2 as pb
from threadline.v1.history_pb2 import Span


def create(
    db: sqlite3.Connection, thread: pb.Thread, label: str, tree: pb.WorkTree | None
) -> pb.Checkpoint:
    row = db.execute("SELECT * FROM threads WHERE id = ?", (thread.id,)).fetchone()
    checkpoint = pb.Checkpoint(
        id=secrets.token_hex(4),
        thread_id=thread.id,
        label=tidy_note("label", label),
        created_at=timestamp(now()),
        notes=pb.Notes(**{name: row[name] for name in NOTES}),
        tree=tree,
        sources=[
            Span(session_id=one.id, range=f"0..{one.event_count - 1}") for one in thread.sessions
        ],
    )
    if tree:
        _mask(checkpoint.tree)
    values = (checkpoint.id, thread.id, row["summary_is_derived"], checkpoint.SerializeToString())
    db.execute("INSERT INTO checkpoints VALUES (?, ?, ?, ?)", values)
    note(db, thread.id, "checkpoint", f"Checkpoint {checkpoint.id} was made.")
    return checkpoint


def get(threads: Threads, typed: str) -> pb.Checkpoint:
    """The checkpoint whose id starts so.

    As it is stored. A reply takes what `shown` makes of it.
    """
    of_visible_thread = f"thread IN (SELECT id FROM threads WHERE {VISIBLE})"
    fix = "`threadline thread checkpoint list` shows the ids."
    found = resolve(threads.db, "checkpoints", of_visible_thread, typed, fix)
    row = threads.db.execute("SELECT data FROM checkpoints WHERE id = ?", (found,)).fetchone()
    return pb.Checkpoint.FromString(row[0])


def shown(threads: Threads, stored: pb.Checkpoint) -> pb.Checkpoint:
    """A checkpoint as a caller may see it.

    Masked, and without what came from a repository that the caller cannot see.
    """
    checkpoint = pb.Checkpoint()
    checkpoint.CopyFrom(stored)
    checkpoint.label = redact(stored.label)
    checkpoint.notes.CopyFrom(masked_notes(stored.notes))
    if not threads.is_visible(stored.tree.place.repo, stored.tree.place.remote):
        checkpoint.ClearField("tree")
    if checkpoint.HasField("tree"):
        _mask(checkpoint.tree)
    if threads.reaches_outside(stored.thread_id):
        if _has_derived_summary(threads.db, stored):
            checkpoint.notes.summary = ""
        visible = threads.visible_sessions([one.session_id for one in stored.sources])
        del checkpoint.sources[:]
        checkpoint.sources.extend(one for one in stored.sources if one.session_id in visible)
    return checkpoint


def of_thread(db: sqlite3.Connection, thread: str) -> list[pb.Checkpoint]:
    rows = db.execute(
        "SELECT data FROM checkpoints WHERE thread = ? ORDER BY rowid DESC", (thread,)
    )
    return [pb.Checkpoint.FromString(row[0]) for row in rows]


def update(
    db: sqlite3.Connection, checkpoint: pb.Checkpoint, request: pb.UpdateCheckpointRequest
) -> None:
    for field, text in request.ListFields():
        if field.name != "checkpoint":
            setattr(
                checkpoint if field.name == "label" else checkpoint.notes,
                field.name,
                tidy_note(field.name, text),
            )
    db.execute(
        "UPDATE checkpoints SET data = ?, summary_is_derived = summary_is_derived AND NOT"
        " ? WHERE id = ?",
        (checkpoint.SerializeToString(), request.HasField("summary"), checkpoint.id),
    )


def restore(threads: Threads, thread: pb.Thread, checkpoint: pb.Checkpoint) -> pb.Checkpoint:
    """Returns the checkpoint that holds the notes as they were."""
    db = threads.db
    saved = create(db, thread, f"Before restoring {checkpoint.id}", None)
    derived = _has_derived_summary(db, checkpoint)
    threads.set_notes(thread.id, {name: getattr(checkpoint.notes, name) for name in NOTES}, derived)
    note(db, thread.id, "restored", f"The notes of checkpoint {checkpoint.id} were restored.")
    return saved


def clear_derived_summaries(db: sqlite3.Connection, thread: str) -> None:
    db.execute("UPDATE threads SET summary = '' WHERE id = ? AND summary_is_derived", (thread,))
    for checkpoint in of_thread(db, thread):
        if _has_derived_summary(db, checkpoint):
            update(db, checkpoint, pb.UpdateCheckpointRequest(summary=""))


def _has_derived_summary(db: sqlite3.Connection, checkpoint: pb.Checkpoint) -> bool:
    return bool(
        db.execute(
            "SELECT summary_is_derived FROM checkpoints WHERE id = ?", (checkpoint.id,)
        ).fetchone()[0]
    )


def _mask(tree: pb.WorkTree) -> None:
    tree.place.CopyFrom(places.masked(tree.place))
    tree.head = redact(tree.head)
    for paths in (tree.dirty, tree.changed, tree.deleted):
        paths[:] = redact_all(list(paths))
