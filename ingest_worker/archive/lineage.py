"""Finds the history that a session copied from another, whichever of the two was scanned first."""

import sqlite3
from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

import msgspec

from ingest_worker.archive import links
from ingest_worker.archive.connection import reindex_later
from ingest_worker.archive.links import DECLARED, INFERRED
from ingest_worker.provider_kit.batch import Facts
from threadline.model import Kind, Origin, Relation
from threadline.store.blobs import UNREADABLE

_CANDIDATES_COMPARED = 4


def facts_of(session: sqlite3.Row) -> Facts:
    """Decode a session's stored facts.

    Damaged facts count as none, so that the session is still archived. Its next read gives them
    again.
    """
    try:
        return msgspec.msgpack.decode(session["facts"], type=Facts)
    except UNREADABLE:
        return Facts()


class _Copied(NamedTuple):
    length: int
    """How many of the session's first events are copies."""
    found: set[int]
    """The events whose original is in the archive."""


def peers(db: sqlite3.Connection, session: int) -> list[sqlite3.Row]:
    """The sessions that share a landmark with this one, and how many."""
    return db.execute(
        "SELECT sessions.*, shared FROM sessions JOIN ("
        " SELECT theirs.session, count(*) AS shared FROM landmarks ours JOIN landmarks"
        " theirs USING (mark)"
        " WHERE ours.session = ?1 AND theirs.session != ?1 GROUP BY theirs.session)"
        " ON session = id",
        (session,),
    ).fetchall()


def candidates(db: sqlite3.Connection, session: sqlite3.Row) -> list[sqlite3.Row]:
    """The sessions that this one may have been copied from."""
    facts = facts_of(session)
    declared = db.execute(
        "SELECT * FROM sessions WHERE provider = ? AND native_id = ? AND id != ?",
        (facts.copied_provider or session["provider"], facts.copied_from, session["id"]),
    ).fetchall()
    if declared:
        return declared
    older = [
        peer
        for peer in peers(db, session["id"])
        if age(peer) < age(session)
        # A pruned copy keeps its original's times.
        and not ((link := links.of(db, peer)) and link["written_at"] > facts.first_modified)
        and facts_of(peer).relation != Relation.SUBAGENT
        and facts_of(peer).copied_from != session["native_id"]
    ]
    most = max((peer["shared"] for peer in older), default=0)
    return sorted((peer for peer in older if peer["shared"] == most), key=age)[
        :_CANDIDATES_COMPARED
    ]


def mark_copies(db: sqlite3.Connection, session: sqlite3.Row) -> str | None:
    """Mark the session's inherited events. Returns the native id of the session they came from."""
    originals = candidates(db, session)
    if not (originals or session["relation"] == Relation.FORK or facts_of(session).copied_from):
        return None
    events = db.execute(
        "SELECT id, key, digest, kind, origin, inherited, shadowed FROM events WHERE session = ?"
        " ORDER BY place, seq",
        (session["id"],),
    ).fetchall()
    marks = dict(
        db.execute("SELECT event, mark FROM landmarks WHERE session = ?", (session["id"],))
    )
    compared = [(_compare(db, events, marks, original["id"]), original) for original in originals]
    copied, original = max(
        compared, key=lambda pair: pair[0].length, default=(_Copied(0, set()), None)
    )
    # With the original gone there is nothing to compare, so what was inferred before stands.
    known = (DECLARED,) if original else (DECLARED, INFERRED)
    length = max(
        [copied.length, *(n + 1 for n, event in enumerate(events) if event["inherited"] in known)]
    )
    for position, event in enumerate(events):
        inherited = (event["inherited"] or INFERRED) if position < length else 0
        shadowed = bool(inherited) and event["id"] in copied.found
        if (inherited, shadowed) != (event["inherited"], event["shadowed"]):
            db.execute(
                "UPDATE events SET inherited = ?, shadowed = ? WHERE id = ?",
                (inherited, shadowed, event["id"]),
            )
        if shadowed != event["shadowed"]:
            reindex_later(db, event["id"])
    return original["native_id"] if original and copied.length else None


def age(session: sqlite3.Row) -> tuple[int, bool, int, str]:
    """A key that sorts an original before its copies.

    A copy may keep its original's times; then the file that was seen to exist earlier is the
    original.
    """
    facts = facts_of(session)
    return facts.created_at, bool(facts.copied_from), facts.first_modified, session["native_id"]


def _compare(
    db: sqlite3.Connection, events: list[sqlite3.Row], marks: dict[int, int], other: int
) -> _Copied:
    """Walk the session from its start for as long as the other one holds the same
    things in order.
    """
    keys: dict[int, int] = {}
    positions = defaultdict(list)
    theirs = db.execute(
        "SELECT key, digest FROM events WHERE session = ? ORDER BY place, seq", (other,)
    )
    for position, (key, digest) in enumerate(theirs):
        keys[key] = digest
        positions[digest].append(position)
    their_marks = {
        row[0] for row in db.execute("SELECT mark FROM landmarks WHERE session = ?", (other,))
    }
    length, reached, found = 0, -1, set()
    for position, event in enumerate(events):
        declared = event["inherited"] == DECLARED
        if not declared and event["id"] in marks and marks[event["id"]] not in their_marks:
            break
        same_text = positions.get(event["digest"], [])
        if event["origin"] == Origin.INJECTED or event["kind"] == Kind.TOOL_RESULT:
            # These vary between copies: a reminder is left out, or spilled output is not at hand.
            if event["key"] in keys or same_text:
                found.add(event["id"])
                if event["key"] in keys or event["kind"] == Kind.TOOL_RESULT:
                    length = position + 1
            continue
        following = bisect_right(same_text, reached)
        identical = keys.get(event["key"]) == event["digest"]
        if identical or following < len(same_text):
            reached = same_text[following] if following < len(same_text) else reached
            found.add(event["id"])
            # People type the same prompt twice, so its text alone does not make it a copy.
            if identical or event["kind"] != Kind.USER:
                length = position + 1
        elif not declared:
            break
    return _Copied(length, found)
