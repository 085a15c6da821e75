"""Runs a search's stages against the index, or against the store alone, until a page is full."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from operator import itemgetter, mul
from typing import Any

from tantivy import DocAddress, Occur, Order, Query, Searcher

from search_service.query.filters import Clause, Scope
from search_service.query.hits import Confirmer, Found
from search_service.query.paging import EVENTS_TRIED, Page
from search_service.query.plans import Stage, one_of
from threadline.model import Kind, Origin, Relation
from threadline.store.lookup import json_list

_FIRST_ROUND = 200
# A session with a second and third good event is likelier to be the one meant.
_SUPPORT = (1.0, 0.25, 0.1)
_SIBLING_DECAY = 0.5


class Stages:
    def __init__(
        self, db: sqlite3.Connection, scope: Scope, page: Page, confirmer: Confirmer
    ) -> None:
        self._db = db
        self._scope = scope
        self._page = page
        self._confirmer = confirmer

    def take(self, searcher: Searcher, stages: Iterable[Stage]) -> None:
        for stage in stages:
            if self._page.is_full:
                return
            if stage.gate and not searcher.search(self._filtered(stage.gate()), 1, False).hits:
                continue
            if not stage.queries:
                self.scan(stage)
            for number, make_query in enumerate(stage.queries, 1):
                try:
                    self._drain(searcher, stage, make_query())
                    break
                except ValueError:
                    if number == len(stage.queries):
                        raise

    def scan(self, stage: Stage) -> None:
        """Read the store itself, newest first."""
        query = "SELECT id FROM sessions WHERE visible ORDER BY updated_at DESC"
        for (session,) in self._db.execute(query).fetchall():
            if self._scope.sessions is not None and session not in self._scope.sessions:
                continue
            for (number,) in self._db.execute(
                "SELECT id FROM events WHERE session = ? ORDER BY place, seq", (session,)
            ):
                unit = number if self._page.unit == "id" else session
                if self._page.is_full:
                    return
                if unit in self._page.groups or unit in self._page.shown:
                    continue
                found = self._confirmer.confirm(number, stage)
                if found and self._scope.admits(found.event, found.session, found.body):
                    self._page.groups[unit] = [found]

    def clauses(self) -> list[Clause]:
        """The filters, without what is finished, so that one long session hides no other."""
        clauses = self._scope.clauses()
        hidden = self._confirmer.left_out
        for field, ids in (
            (self._page.unit, [*self._page.shown, *self._page.groups]),
            ("session", hidden),
        ):
            if ids:
                clauses.append((Occur.MustNot, one_of(field, ids)))
        return clauses

    def _filtered(self, query: Query) -> Query:
        clauses = self.clauses()
        return Query.boolean_query([(Occur.Must, query), *clauses]) if clauses else query

    def _drain(self, searcher: Searcher, stage: Stage, query: Query) -> None:
        """Fetch candidates in rounds."""
        tried: set[int] = set()
        size = max(_FIRST_ROUND, 4 * self._page.limit)
        while True:
            order = "at" if stage.newest_first else None
            hits = searcher.search(self._filtered(query), size, False, order, order=Order.Desc).hits
            for unit, documents in self._ranked(searcher, hits, stage, tried):
                self._confirm_group(unit, documents, stage, tried)
                if self._page.is_full:
                    return
            if len(hits) < size:
                return
            size *= 3

    def _ranked(
        self,
        searcher: Searcher,
        hits: list[tuple[float, DocAddress]],
        stage: Stage,
        tried: set[int],
    ) -> Iterator[tuple[int, list[int]]]:
        if not hits:
            return
        addresses = [address for _, address in hits]
        columns: list[Any] = [
            searcher.fast_field_values(name, addresses) for name in ("id", "session", "at")
        ]
        ids, sessions, times = columns
        traits = self._traits([number for number in ids if number not in tried])
        scored: dict[int, list[tuple[float, int, int]]] = defaultdict(list)
        for (score, _), number, session, at in zip(hits, ids, sessions, times, strict=True):
            if number not in tried:
                weight = 0 if stage.newest_first else score * traits.get(number, 1.0)
                scored[number if self._page.unit == "id" else session].append((weight, at, number))
        worth = {}
        for unit, events in scored.items():
            events.sort(reverse=True)
            worth[unit] = (sum(map(mul, _SUPPORT, map(itemgetter(0), events))), *events[0][1:])
        if self._page.unit == "session":
            self._thin_out_siblings(worth)
        for unit in sorted(worth, key=worth.__getitem__, reverse=True):
            yield unit, [number for _, _, number in scored[unit]]

    def _traits(self, ids: list[object]) -> dict[int, float]:
        """How much each event counts beside its text's score."""
        rows = self._db.execute(
            "SELECT id, kind, abandoned FROM events WHERE id IN (SELECT value FROM json_each(?))"
            " AND (abandoned OR origin = ? OR kind IN (?, ?))",
            (json_list(ids), Origin.HUMAN, Kind.THINKING, Kind.TOOL_CALL),
        )
        # Among failures, the output says more than the command.
        kinds = {
            Kind.USER: 1.3,
            Kind.THINKING: 0.8,
            Kind.TOOL_CALL: 0.3 if self._scope.failed else 1.0,
        }
        return {
            number: kinds.get(kind, 1.0) * (0.5 if abandoned else 1.0)
            for number, kind, abandoned in rows
        }

    def _thin_out_siblings(self, worth: dict[int, tuple[float, int, int]]) -> None:
        """Lowers the worth of each further sub-agent of one session.

        Two hundred sub-agents of one session must not fill the page.
        """
        query = (
            "SELECT id, parent FROM sessions WHERE id IN (SELECT value FROM json_each(?))"
            " AND relation = ?"
        )
        parents = dict(self._db.execute(query, (json_list(worth), Relation.SUBAGENT)))
        seen: Counter[str] = Counter()
        for unit in sorted(parents, key=worth.__getitem__, reverse=True):
            worth[unit] = (worth[unit][0] * _SIBLING_DECAY ** seen[parents[unit]], *worth[unit][1:])
            seen[parents[unit]] += 1

    def _confirm_group(
        self, unit: int, documents: list[int], stage: Stage, tried: set[int]
    ) -> None:
        found: list[Found] = []
        for position, number in enumerate(documents):
            # The session after the page's last only shows that there is another page.
            if len(found) == (1 if self._page.is_full else self._page.events_shown) or (
                found and position >= EVENTS_TRIED
            ):
                break
            tried.add(number)
            if one := self._confirmer.confirm(number, stage):
                found.append(one)
                self._page.groups[unit] = found
