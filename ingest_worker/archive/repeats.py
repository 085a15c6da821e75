"""Lets history that several forks copied from an absent session count once, for the oldest fork
that holds it.
"""

import sqlite3
from collections import Counter

from ingest_worker.archive import lineage, links
from threadline.model import Kind, Origin

_UNSHADOWED = "FROM events INDEXED BY events_unshadowed WHERE inherited AND NOT shadowed"


def mark(db: sqlite3.Connection, session: int, parent: str | None) -> list[int]:
    """Sets `events.repeated` in a session and its siblings. Returns those in which it changed."""
    forks = db.execute(
        "SELECT * FROM sessions WHERE (id = ? OR (parent = ? AND visible))"
        f" AND EXISTS (SELECT 1 {_UNSHADOWED} AND session = sessions.id)",
        (session, parent),
    ).fetchall()
    if not forks:
        return []
    held: Counter[int] = Counter()
    original = links.named(db, parent) if parent else None
    if original and original["visible"]:
        # Not every copy is compared with its parent, a port of several sessions for one.
        query = "SELECT digest FROM events WHERE session = ?"
        held.update(row[0] for row in db.execute(query, (original["id"],)))
    return [
        fork["id"] for fork in sorted(forks, key=lineage.age) if _mark_fork(db, fork["id"], held)
    ]


def _mark_fork(db: sqlite3.Connection, fork: int, held: Counter[int]) -> bool:
    """Mark the inherited events of one fork that are counted elsewhere.

    `held` says how often each text is counted already, and gains what this fork adds.
    """
    query = (
        f"SELECT id, digest, kind, origin, repeated {_UNSHADOWED} AND session = ? ORDER"
        " BY place, seq"
    )
    seen: Counter[int] = Counter()
    is_repeated, changes = True, []
    for event in db.execute(query, (fork,)).fetchall():
        # Results and reminders vary between copies, so they go with what precedes them.
        if event["kind"] != Kind.TOOL_RESULT and event["origin"] != Origin.INJECTED:
            seen[event["digest"]] += 1
            is_repeated = seen[event["digest"]] <= held[event["digest"]]
        if is_repeated != event["repeated"]:
            changes.append((is_repeated, event["id"]))
    held |= seen
    db.executemany("UPDATE events SET repeated = ? WHERE id = ?", changes)
    return bool(changes)
