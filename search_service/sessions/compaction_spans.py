"""Which of a session's events each compaction replaced."""

import sqlite3

from search_service.sessions.steps import ASKED, START, Position
from threadline.errors import ThreadlineError
from threadline.store.lookup import full_id
from threadline.text import count


def before_compaction(
    db: sqlite3.Connection, session: sqlite3.Row, number: int
) -> tuple[Position, Position]:
    """The first and last position of what a compaction replaced.

    Number 0 is the last compaction.
    """
    events = compaction_events(db, session)
    if not events:
        raise ThreadlineError(
            "not_found", f"{full_id(session)} was never compacted.", "Leave out --pre-compaction."
        )
    if not 0 <= number <= len(events):
        message = (
            f"{full_id(session)} has {count(len(events), 'compaction')}, so none is"
            f" number {number}."
        )
        raise ThreadlineError(
            "not_found", message, f"`threadline compaction {full_id(session)}` lists them."
        )
    return replaced_span(events, (number or len(events)) - 1)


def compaction_events(db: sqlite3.Connection, session: sqlite3.Row) -> list[sqlite3.Row]:
    return db.execute(
        f"SELECT * FROM {ASKED} AND kind = 'compaction' ORDER BY place, seq", (session["id"],)
    ).fetchall()


def replaced_span(events: list[sqlite3.Row], index: int) -> tuple[Position, Position]:
    """The events that one compaction replaced.

    It opens with the compaction before, whose summary was part of that context.
    """
    first = (events[index - 1]["place"], events[index - 1]["seq"]) if index else START
    return first, (events[index]["place"], events[index]["seq"] - 1)
