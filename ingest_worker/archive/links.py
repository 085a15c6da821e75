"""Sessions that threadline wrote as copies.

Their files cannot say so in every format, so the archive remembers it.
"""

import json
import sqlite3
from collections.abc import Iterable

from ingest_worker.archive.connection import reindex_later
from threadline.model import Kind, Origin
from threadline.redaction import MASK
from threadline.store.lookup import full_id, json_list
from threadline.text import one_line

# The values of `events.inherited`.
DECLARED, INFERRED = 1, 2


def of(db: sqlite3.Connection, session: sqlite3.Row) -> sqlite3.Row | None:
    link: sqlite3.Row | None = db.execute(
        "SELECT * FROM links WHERE session = ?", (full_id(session),)
    ).fetchone()
    return link


def sources(link: sqlite3.Row) -> list[str]:
    return [session for session, _ in json.loads(link["spans"])]


def copies_of(db: sqlite3.Connection, sessions: Iterable[str]) -> list[sqlite3.Row]:
    query = (
        "SELECT DISTINCT session FROM links, json_each(spans) WHERE json_extract(value, '$[0]') IN"
    )
    copies = db.execute(
        f"{query} (SELECT value FROM json_each(?))", (json_list(sessions),)
    ).fetchall()
    return [row for (copy,) in copies if (row := named(db, copy))]


def named(db: sqlite3.Connection, session: str) -> sqlite3.Row | None:
    query = "SELECT * FROM sessions WHERE provider = ? AND native_id = ?"
    row: sqlite3.Row | None = db.execute(query, session.partition(":")[::2]).fetchone()
    return row


def repeats_a_title(db: sqlite3.Connection, link: sqlite3.Row, title: str) -> bool:
    """Whether a copy's title only repeats that of a source.

    A copy is given a source's title as it is shown: masked, cut short, and with a word on its
    pruning.
    """
    given = _bare(title)
    start = given.partition(MASK)[0].removesuffix("…").rstrip()
    titles = [_bare(row["title"]) for one in sources(link) if (row := named(db, one))]
    return any(one == given or (start != given and one.startswith(start)) for one in titles)


def mark_copied(db: sqlite3.Connection, session: int, link: sqlite3.Row) -> None:
    """Mark the events that a linked session copied from its sources.

    Copied text is a hit only when one of its sources has left the archive.
    """
    has_originals = all((row := named(db, one)) and row["visible"] for one in sources(link))
    prompts, is_copy = 0, True
    query = (
        "SELECT id, at, kind, origin, answers, inherited, shadowed FROM events WHERE session = ?"
        " ORDER BY place, seq"
    )
    for event in db.execute(query, (session,)).fetchall():
        if (
            event["kind"] == Kind.USER
            and event["origin"] != Origin.INJECTED
            and event["answers"] is None
        ):
            prompts += 1
        # Some formats have no times, and a fork's new prompt is as old as what it copied.
        is_copy = (
            is_copy
            and (event["at"] or 0) <= link["written_at"]
            and not _exceeds(prompts, link["prompts"])
        )
        marks = (DECLARED * is_copy, is_copy and has_originals)
        if marks != (event["inherited"], event["shadowed"]):
            db.execute(
                "UPDATE events SET inherited = ?, shadowed = ? WHERE id = ?", (*marks, event["id"])
            )
        if marks[1] != event["shadowed"]:
            reindex_later(db, event["id"])


def _bare(title: str) -> str:
    return one_line(title.replace(" (pruned)", ""))


def _exceeds(prompts: int, most: int | None) -> bool:
    return most is not None and prompts > most
