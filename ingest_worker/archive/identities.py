"""Gives each session one id in the archive, where its agent's id cannot be relied on.

An agent may give a new session the id of a deleted one; `Source.born_at` tells the two apart. An id
may also be made from a path, and so change when the file moves; `Source.marks` recognise the
session. The first id that the archive gave a session stays its id, also once it is forgotten.
"""

import os
import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from ingest_worker.provider_kit.batch import Delegated, SessionBatch, fingerprint
from ingest_worker.provider_kit.sources import Source
from threadline.store.lookup import is_forgotten, relative_id
from threadline.system.clock import now

_STILL_RUNNING_MS = 3_600_000


class Name(NamedTuple):
    key: str
    """Of the source's row."""
    native_id: str


def name_of(db: sqlite3.Connection, provider: str, source: Source, host: str) -> Name:
    """What a source is called in the archive. A new answer is recorded."""
    if source.marks:
        return Name(source.key, _by_marks(db, provider, source, host))
    if source.born_at:
        native_id = _by_birth(db, provider, source, host)
        return Name(source.key + native_id.removeprefix(source.native_id), native_id)
    return Name(source.key, source.native_id)


def translate(db: sqlite3.Connection, provider: str, part: SessionBatch) -> None:
    """Have a session whose agent reuses ids name its relatives as the archive does."""
    query = "SELECT given_id FROM births WHERE provider = ? AND native_id = ?"
    if not (row := db.execute(query, (provider, part.native_id)).fetchone()):
        return
    facts = part.facts
    if row[0] != part.native_id:
        facts.resume_id = row[0]
    if facts.parent:
        facts.parent = relative_id(db, provider, part.native_id, facts.parent, is_parent=True)
    for change in part.changes:
        if isinstance(change, Delegated):
            change.child = relative_id(db, provider, part.native_id, change.child, is_parent=False)


def record_birth(
    db: sqlite3.Connection, provider: str, given_id: str, born_at: int, native_id: str, host: str
) -> None:
    db.execute(
        "INSERT OR IGNORE INTO births VALUES (?, ?, ?, ?, ?)",
        (provider, given_id, born_at, native_id, host),
    )


def record_marks(
    db: sqlite3.Connection, provider: str, marks: Sequence[str], native_id: str
) -> None:
    query = "SELECT 1 FROM marks WHERE provider = ? AND mark = ? AND native_id = ?"
    if marks and not db.execute(query, (provider, marks[-1], native_id)).fetchone():
        rows = [(provider, mark, native_id, depth) for depth, mark in enumerate(marks, 1)]
        db.executemany("INSERT OR IGNORE INTO marks VALUES (?, ?, ?, ?)", rows)


def _by_birth(db: sqlite3.Connection, provider: str, source: Source, host: str) -> str:
    query = "SELECT born_at, native_id FROM births WHERE provider = ? AND given_id = ?"
    holders: dict[int, str] = dict(db.execute(query, (provider, source.native_id)))
    if source.born_at in holders:
        return holders[source.born_at]
    native_id = source.native_id
    if holders and not _may_be_undated_holder(holders, source.born_at):
        native_id = f"{source.native_id}~{fingerprint(source.born_at) % 16**6:06x}"
    record_birth(db, provider, source.native_id, source.born_at, native_id, host)
    return native_id


def _may_be_undated_holder(holders: dict[int, str], born_at: int) -> bool:
    """Whether a source may be the forgotten session that held its id.

    Of a session forgotten in format 1, all that is known is that it was born before the upgrade.
    """
    return len(holders) == 1 and born_at <= -min(holders)


def _by_marks(db: sqlite3.Connection, provider: str, source: Source, host: str) -> str:
    """Name a source by the hashes of its opening.

    What is decided for a file in one place stands.
    """
    query = "SELECT native_id FROM marks WHERE provider = ? AND mark = ?"
    if decided := db.execute(query, (provider, source.native_id)).fetchone():
        native_id: str = decided[0]
    else:
        native_id = source.native_id
        is_stored = "SELECT 1 FROM sessions WHERE provider = ? AND native_id = ?"
        if not (
            db.execute(is_stored, (provider, native_id)).fetchone()
            or is_forgotten(db, provider, native_id)
        ):
            alike = [row[0] for row in db.execute(query, (provider, source.marks[0]))]
            native_id = next(
                (one for one in alike if _is_copy_of(db, provider, source, host, one)), native_id
            )
        db.execute("INSERT INTO marks VALUES (?, ?, ?, 0)", (provider, source.native_id, native_id))
    record_marks(db, provider, source.marks, native_id)
    return native_id


def _is_copy_of(
    db: sqlite3.Connection, provider: str, source: Source, host: str, native_id: str
) -> bool:
    """Whether a source is a copy of a known session.

    One of two copies is the start of the other. Runs that a script started together open alike, and
    then part.
    """
    query = "SELECT depth, mark FROM marks WHERE provider = ? AND native_id = ? AND depth"
    theirs = {(depth, mark) for depth, mark in db.execute(query, (provider, native_id))}
    shared_depth = min(len(source.marks), max(theirs)[0])
    if (shared_depth, source.marks[shared_depth - 1]) not in theirs:
        return False
    if now() - source.born_at > _STILL_RUNNING_MS:
        return True
    # They may yet part, unless the other file is gone.
    query = "SELECT host, path FROM sources WHERE provider = ? AND native_id = ? AND NOT missing"
    for their_host, path in db.execute(query, (provider, native_id)).fetchall():
        if host or their_host or os.path.exists(path):  # noqa: PTH110 (it never raises)
            return False
    return True
