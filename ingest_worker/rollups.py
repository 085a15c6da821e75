"""Keeps the archive's running totals current, at a cost that follows what changed and not the session's size."""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from threadline.model import Relation
from threadline.store.tallies import ADD_UP, KEYS, MEASURES, Cut, day_of, event_share, usage_share

_COLUMNS = ", ".join((*KEYS, *MEASURES))
_TALLY_KEYS = ("cut", "day", "repo", "provider", "host", "model", "tool", "action")
Share = Sequence[Any]
"""The values of KEYS, then of MEASURES."""


def update(db: sqlite3.Connection, session_id: int) -> None:
    """Call it once the session's own row is up to date."""
    query = f"SELECT provider, host, repo, visible, relation, {day_of('started_at')} AS day FROM sessions WHERE id = ?"
    session = db.execute(query, (session_id,)).fetchone()
    if not session["visible"]:
        withdraw(db, session_id)
        return
    is_subagent = session["relation"] == Relation.SUBAGENT
    # A change is taken back from the day that it was added to, so both must be in one time zone.
    basis = repr((session["repo"], session["day"], is_subagent, time.tzname, time.timezone, time.altzone))
    if db.execute("SELECT 1 FROM tallied WHERE session = ? AND basis = ?", (session_id, basis)).fetchone():
        shares = db.execute(f"DELETE FROM tally_changes WHERE session = ? RETURNING {_COLUMNS}", (session_id,))
        changes: list[Share] = shares.fetchall()
    else:
        withdraw(db, session_id)
        place = (session["provider"], session["host"], session["repo"])
        db.execute("INSERT INTO tallied VALUES (?, ?, ?, ?, ?)", (session_id, *place, basis))
        itself = (*[""] * len(KEYS), not is_subagent, is_subagent, *[0] * (len(MEASURES) - 2))
        changes = [itself, *_count(db, session_id)]
    # What has no time of its own belongs to the day on which the session began.
    changes = [(day or session["day"], *rest) for day, *rest in changes]
    _add(db, "session_tallies", ("session", *KEYS), [(session_id, *share) for share in changes])
    _spread(db, session, changes, 1)


def withdraw(db: sqlite3.Connection, session_id: int) -> None:
    """Take a session out of every total."""
    for place in db.execute("DELETE FROM tallied WHERE session = ? RETURNING *", (session_id,)).fetchall():
        db.execute("DELETE FROM tally_changes WHERE session = ?", (session_id,))
        shares = db.execute(f"DELETE FROM session_tallies WHERE session = ? RETURNING {_COLUMNS}", (session_id,))
        _spread(db, place, shares.fetchall(), -1)


def _count(db: sqlite3.Connection, session_id: int) -> Iterable[Share]:
    for table, (values, counts) in {"events": event_share("one"), "usage": usage_share("one")}.items():
        columns = [*values[: len(KEYS)], *(f"sum({value})" for value in values[len(KEYS) :])]
        query = f"SELECT {', '.join(columns)} FROM {table} one WHERE session = ? AND {counts} GROUP BY 1, 2, 3, 4"
        yield from db.execute(query, (session_id,)).fetchall()


def _spread(db: sqlite3.Connection, place: sqlite3.Row, shares: Sequence[Share], sign: int) -> None:
    sums: dict[tuple[str, ...], list[int]] = defaultdict(lambda: [0] * len(MEASURES))
    provider, host, repo = place["provider"], place["host"], place["repo"]
    for cut in Cut:
        kept = {"cut", "provider", "host", *cut.columns}
        for day, model, tool, action, *measures in shares:
            if "tool" in kept and not action:
                continue
            named = zip(_TALLY_KEYS, (cut.value, day, repo, provider, host, model, tool, action), strict=True)
            total = sums[tuple(value if name in kept else "" for name, value in named)]
            for position, measure in enumerate(measures):
                total[position] += sign * measure
    _add(db, "tallies", _TALLY_KEYS, [(*key, *total) for key, total in sums.items()])


def _add(db: sqlite3.Connection, table: str, keys: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    marks = ", ".join("?" * (len(keys) + len(MEASURES)))
    db.executemany(f"INSERT INTO {table} VALUES ({marks}) {ADD_UP}", rows)
    # An empty row would keep the name of a forgotten session's repository.
    is_empty = " AND ".join([*(f"{key} = ?" for key in keys), *(f"{name} = 0" for name in MEASURES)])
    lowered = [row[: len(keys)] for row in rows if min(row[len(keys) :]) < 0 or not any(row[len(keys) :])]
    db.executemany(f"DELETE FROM {table} WHERE {is_empty}", lowered)
