"""Reads what was spent in any period, from the coarsest sums that fit into it."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from search_service.cost.prices import Prices, Spent
from search_service.periods import NEVER
from search_service.sessions import session_list
from search_service.sessions.repositories import IN_PLACES, Repositories
from threadline.store.charges import AMOUNTS, KINDS, REQUESTS, Cut
from threadline.store.lookup import EACH, json_list
from threadline.store.tallies import QUARTER
from threadline.v1.history_pb2 import Session
from threadline.v1.search_pb2 import SessionFilter

_SUMS = ", ".join(f"sum({name}) AS {name}" for name in AMOUNTS)
Charge = tuple[sqlite3.Row, float | None]
"""Requests of one model and size, and their cost if it is known."""


class Ledger:
    """The charges that a filter admits, apart from its times."""

    def __init__(self, db: sqlite3.Connection, prices: Prices, wanted: SessionFilter) -> None:
        self._db, self._prices = db, prices
        self._conditions: list[str] = []
        self._values: list[Any] = []
        self._needs_repos = False
        self._needs_sessions = bool(wanted.tags or wanted.starred)
        # It also refuses an unknown name.
        sessions = session_list.matching(db, wanted, by_time=False)
        if self._needs_sessions:
            self._narrow(f"session IN ({_with_subagents(str(sessions))})", *sessions.values)
            return
        if wanted.providers:
            self._narrow(f"provider IN {EACH}", json_list(wanted.providers))
        if wanted.host:
            self._narrow(f"host IN {EACH}", json_list(session_list.hosts_named(db, wanted.host)))
        if wanted.HasField("repo"):
            self._narrow(IN_PLACES, json_list(Repositories(db).choose(wanted.repo).places))
            self._needs_repos = True
        elif db.execute("SELECT 1 FROM sqlite_temp_master WHERE name = 'sessions'").fetchone():
            # A confined caller's view hides sessions, and charges are not behind it.
            self._narrow(IN_PLACES, json_list(Repositories(db).names()))
            self._needs_repos = True

    def charges(self, start: int, end: int, columns: Sequence[str] = ()) -> Iterator[Charge]:
        """What was spent from `start` until just before `end`, divided by these columns too."""
        by_model = defaultdict(list)
        for row in self._sums(start, end, columns):
            by_model[row["model"]].append(row)
        for model, rows in by_model.items():
            first = min(row["first"] for row in rows)
            last = max(row["last"] for row in rows)
            changes = self._prices.changes(model, first, last)
            for since, until in pairwise([first, *changes, last]):
                for row in self._sums(since, until, columns, model) if changes else rows:
                    yield row, self._prices.usd(row, since)

    def last_quarter(self, start: int, end: int) -> int | None:
        """The latest quarter of an hour that overlaps a period, and in which anything was spent."""
        where = " AND ".join(["at > ? AND at < ?", *self._conditions])
        query = f"SELECT at FROM session_charges WHERE {where} ORDER BY at DESC LIMIT 1"
        row = self._db.execute(query, (start - QUARTER, end, *self._values)).fetchone()
        return row[0] if row else None

    def _narrow(self, condition: str, *values: Any) -> None:
        self._conditions.append(condition)
        self._values += values

    def _sums(
        self, start: int, end: int, columns: Sequence[str], model: str | None = None
    ) -> list[sqlite3.Row]:
        conditions, values = ["at >= ? AND at < ?", *self._conditions], [*self._values]
        if model is not None:
            conditions.append("model = ?")
            values.append(model)
        keys = ", ".join(dict.fromkeys([*KINDS, *columns]))
        parts, bound = [], []
        for period, source, since, until in _pieces(start, end, self._sources(columns)):
            where = " AND ".join(conditions)
            if period == 1:
                # Only the sessions that were active then have their requests read.
                where += " AND session IN (SELECT session FROM session_charges WHERE at = ?)"
            parts.append(
                f"SELECT {keys}, at, at + {period} AS until, {', '.join(AMOUNTS)}"
                f" FROM {source} WHERE {where}"
            )
            bound += [since, until, *values]
            if period == 1:
                bound.append(since - since % QUARTER)
        if not parts:
            return []
        query = (
            f"SELECT {keys}, min(at) AS first, max(until) AS last, {_SUMS}"
            f" FROM ({' UNION ALL '.join(parts)}) GROUP BY {keys}"
        )
        return self._db.execute(query, bound).fetchall()

    def _sources(self, columns: Sequence[str]) -> list[tuple[int, str]]:
        """The tables that can answer, coarsest first, each with the period of its rows."""
        sources = []
        if not (self._needs_sessions or "session" in columns):
            days = Cut.DAY_AND_REPO if self._needs_repos or "repo" in columns else Cut.DAYS
            for cut in (Cut.BLOCK_AND_REPO, days):
                sources.append((cut.period, f"(SELECT * FROM charges WHERE cut = {cut.number})"))
        return [*sources, (QUARTER, "session_charges"), (1, f"({REQUESTS})")]


def _with_subagents(condition: str) -> str:
    """SQL for some sessions' ids and their sub-agents', since a label is for the whole work."""
    columns = "id, provider || ':' || native_id"
    return (
        f"WITH RECURSIVE chosen (member, name) AS (SELECT {columns} FROM sessions WHERE {condition}"
        f" UNION SELECT {columns} FROM chosen JOIN sessions ON parent = chosen.name"
        " WHERE relation = 'subagent') SELECT member FROM chosen"
    )


def _pieces(
    start: int, end: int, sources: list[tuple[int, str]]
) -> Iterator[tuple[int, str, int, int]]:
    """Cover a period with whole rows of the first source, and its two ends with finer ones."""
    if start >= end:
        return
    (period, source), *finer = sources
    first, last = -(-start // period) * period, end // period * period
    if first > last:
        yield from _pieces(start, end, finer)
        return
    if first < last:
        yield period, source, first, last
    yield from _pieces(start, first, finer)
    if end < NEVER:
        yield from _pieces(last, end, finer)


def of_sessions(
    db: sqlite3.Connection, prices: Prices, sessions: Iterable[int]
) -> dict[int, Spent]:
    """What each of these sessions spent itself."""
    each: dict[int, Spent] = defaultdict(Spent)
    query = f"SELECT * FROM session_charges WHERE session IN {EACH}"
    for charge in db.execute(query, (json_list(sessions),)):
        each[charge["session"]].add(charge, prices.usd(charge, charge["at"]))
    return each


def add_costs(db: sqlite3.Connection, prices: Prices, sessions: Sequence[Session]) -> None:
    query = "SELECT id FROM sessions WHERE native_id = ? AND provider = ?"
    ids = [db.execute(query, (one.native_id, one.provider)).fetchone()[0] for one in sessions]
    spent = of_sessions(db, prices, ids)
    for number, session in zip(ids, sessions, strict=True):
        spent[number].fill(session)
