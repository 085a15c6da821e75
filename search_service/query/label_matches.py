"""Finds text among the names and tags that the person gave to sessions.

They are few, so they are read from the store, and a label is found as soon as it is given.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache

from search_service.query import snippets
from search_service.query.hits import Confirmer, Found
from search_service.query.matches import Text, words_of
from search_service.query.paging import Page
from search_service.query.plans import Plan, Stage
from search_service.sessions import session_list
from threadline.model import Body
from threadline.redaction import redact
from threadline.store.folding import fold
from threadline.store.labels import Kind
from threadline.v1 import search_pb2 as pb

_MOST_REMAINDERS = 3


class LabelMatches:
    def __init__(
        self,
        db: sqlite3.Connection,
        request: pb.SearchRequest,
        page: Page,
        confirmer: Confirmer,
        is_wanted: bool,
    ) -> None:
        self._db = db
        self._request = request
        self._page = page
        self._confirmer = confirmer
        # A label is no event, so it passes no filter of events.
        self._is_wanted = is_wanted and not any(
            (request.session, request.kinds, request.origins, request.tools, request.failed)
        )

    def take(self, stages: list[Stage], sessions: set[int] | None) -> None:
        """Add the sessions whose labels match: first those with a label that is the whole text."""
        for stage in stages:
            matches = list(self._matches(stage, sessions))
            matches.sort(key=lambda match: not match[2])
            for session, text, _, place in matches:
                if self._page.is_full:
                    return
                if session not in self._page.shown and session not in self._page.groups:
                    self._add(session, text, place, stage)

    def remainders(self, plan: Plan) -> list[tuple[str, set[int]]]:
        """For text that holds a whole label: its other words, and the sessions with that label."""
        typed = f" {_comparable(plan.text)} "
        found: dict[str, set[int]] = defaultdict(set)
        for session, labels in self._labels.items():
            rest = typed
            for label in labels:
                rest = rest.replace(f" {_comparable(label)} ", " ")
            if rest != typed and rest.strip():
                found[rest.strip()].add(session)
        return sorted(found.items(), key=lambda pair: len(pair[0]))[:_MOST_REMAINDERS]

    def words(self) -> set[str]:
        """The labels' words, to which a typo may be corrected."""
        labels = {label for labels in self._labels.values() for label in labels}
        return {word for label in labels for word in words_of(_comparable(label))}

    @cached_property
    def _labels(self) -> dict[int, list[str]]:
        """The name and tags of each session that passes the filters, last active first."""
        found: dict[int, list[str]] = defaultdict(list)
        if not self._is_wanted:
            return found
        where = session_list.matching(self._db, self._request.filter)
        for session, text in self._db.execute(
            "SELECT session, text FROM labels CROSS JOIN sessions ON id = session"
            f" WHERE kind != ? AND NOT removed AND {where} ORDER BY updated_at DESC, kind, slot",
            (Kind.STAR, *where.values),
        ):
            # Masked before it is matched, so that no search can spell out a secret in it.
            found[session].append(text if self._request.raw else _masked(text))
        return found

    def _matches(
        self, stage: Stage, sessions: set[int] | None
    ) -> Iterator[tuple[int, str, bool, tuple[int, int]]]:
        """Each session, its labels as one text, whether a whole label matched, and the place."""
        for session, labels in self._labels.items():
            if sessions is not None and session not in sessions:
                continue
            text = Text(", ".join(labels))
            spans = []
            for pattern in stage.patterns:
                spans += pattern.first(text, 1)
            if spans and len(spans) >= stage.needed:
                start, end = spans[0]
                yield session, text.original, text.original[start:end] in labels, spans[0]

    def _add(self, number: int, text: str, place: tuple[int, int], stage: Stage) -> None:
        session = self._confirmer.session(number)
        query = "SELECT * FROM events WHERE session = ? ORDER BY place, seq LIMIT 1"
        event = self._db.execute(query, (number,)).fetchone()
        if not session or not event:
            return
        secrets = snippets.Secrets(text)
        found = Found(session, event, Body(text), stage, place, secrets, True, in_labels=True)
        if not self._confirmer.is_unwanted(found):
            self._page.groups[number] = [found]


@lru_cache(maxsize=16_384)
def _masked(label: str) -> str:
    return redact(label)


@lru_cache(maxsize=16_384)
def _comparable(text: str) -> str:
    return " ".join(fold(text).lower().split())
