"""Keeps the archive's running totals current, at a cost that follows what changed and not the
session's size.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from ingest_worker.archive import charges
from threadline.model import Relation
from threadline.store.tallies import (
    ADD_UP,
    KEYS,
    MEASURES,
    PLACE,
    Cut,
    event_share,
    quarter_of,
    usage_share,
)

_COLUMNS = ", ".join((*KEYS, *MEASURES))
_NAMES = (*PLACE, *KEYS[1:])
Share = Sequence[Any]
"""The values of KEYS, then of MEASURES."""


def update(db: sqlite3.Connection, session_id: int) -> None:
    """Bring a session's share of the totals up to date.

    Call it once the session's own row is up to date.
    """
    query = (
        f"SELECT {', '.join(PLACE)}, visible, relation, {quarter_of('first_at')} AS at FROM"
        " sessions WHERE id = ?"
    )
    session = db.execute(query, (session_id,)).fetchone()
    charges.update(db, session_id)
    if not session["visible"]:
        withdraw(db, session_id)
        return
    is_subagent = session["relation"] == Relation.SUBAGENT
    basis = repr((session["repo"], session["remote"], session["at"], is_subagent))
    if db.execute(
        "SELECT 1 FROM tallied WHERE session = ? AND basis = ?", (session_id, basis)
    ).fetchone():
        shares = db.execute(
            f"DELETE FROM tally_changes WHERE session = ? RETURNING {_COLUMNS}", (session_id,)
        )
        changes: list[Share] = shares.fetchall()
    else:
        withdraw(db, session_id)
        place = [session[name] for name in PLACE]
        db.execute("INSERT INTO tallied VALUES (?, ?, ?, ?, ?, ?)", (session_id, *place, basis))
        itself = (0, "", "", "", not is_subagent, is_subagent, *[0] * (len(MEASURES) - 2))
        changes = [itself, *_count(db, session_id)]
    # What has no time of its own belongs to the session's beginning.
    changes = [(at or session["at"], *rest) for at, *rest in changes]
    _add(db, "session_tallies", ("session", *KEYS), [(session_id, *share) for share in changes])
    _spread(db, session, changes, 1)


def withdraw(db: sqlite3.Connection, session_id: int) -> None:
    """Take a session out of every total."""
    for place in db.execute(
        "DELETE FROM tallied WHERE session = ? RETURNING *", (session_id,)
    ).fetchall():
        db.execute("DELETE FROM tally_changes WHERE session = ?", (session_id,))
        shares = db.execute(
            f"DELETE FROM session_tallies WHERE session = ? RETURNING {_COLUMNS}", (session_id,)
        )
        _spread(db, place, shares.fetchall(), -1)


def _count(db: sqlite3.Connection, session_id: int) -> Iterable[Share]:
    for table, (values, counts) in {
        "events": event_share("one"),
        "usage": usage_share("one"),
    }.items():
        columns = [*values[: len(KEYS)], *(f"sum({value})" for value in values[len(KEYS) :])]
        query = (
            f"SELECT {', '.join(columns)} FROM {table} one WHERE session = ? AND {counts} GROUP"
            " BY 1, 2, 3, 4"
        )
        yield from db.execute(query, (session_id,)).fetchall()


def _spread(db: sqlite3.Connection, place: sqlite3.Row, shares: Sequence[Share], sign: int) -> None:
    sums: dict[tuple[Any, ...], list[int]] = defaultdict(lambda: [0] * len(MEASURES))
    for at, model, tool, action, *measures in shares:
        values = [*(place[name] for name in PLACE), model, tool, action]
        for cut in Cut:
            if "tool" in cut.columns and not action:
                continue
            kept = [
                value if name in cut.columns else ""
                for name, value in zip(_NAMES, values, strict=True)
            ]
            total = sums[cut.number, cut.start_of(at), *kept]
            for position, measure in enumerate(measures):
                total[position] += sign * measure
    _add(db, "tallies", ("cut", "at", *_NAMES), [(*key, *total) for key, total in sums.items()])


def _add(
    db: sqlite3.Connection, table: str, keys: Sequence[str], rows: Sequence[Sequence[Any]]
) -> None:
    marks = ", ".join("?" * (len(keys) + len(MEASURES)))
    db.executemany(f"INSERT INTO {table} VALUES ({marks}) {ADD_UP}", rows)
    # An empty row would keep the name of a forgotten session's repository.
    is_empty = " AND ".join(
        [*(f"{key} = ?" for key in keys), *(f"{name} = 0" for name in MEASURES)]
    )
    lowered = [
        row[: len(keys)] for row in rows if min(row[len(keys) :]) < 0 or not any(row[len(keys) :])
    ]
    db.executemany(f"DELETE FROM {table} WHERE {is_empty}", lowered)
