"""Finds text among the names and tags that the person gave to sessions.

They are few, so they are read from the store, and a label is found as soon as it is given.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from functools import cached_property, lru_cache
from typing import NamedTuple

from search_service.query import snippets
from search_service.query.filters import Scope
from search_service.query.hits import Confirmer, Found
from search_service.query.matches import Text, words_of
from search_service.query.paging import Page
from search_service.query.plans import Plan, Stage
from search_service.sessions import session_list
from threadline.model import Body
from threadline.redaction import Span, redact
from threadline.store.folding import fold
from threadline.store.labels import Kind
from threadline.v1 import search_pb2 as pb

_MOST_REMAINDERS = 3


class _Match(NamedTuple):
    session: int
    text: str
    """The session's name and tags."""
    place: Span
    is_whole_label: bool


class LabelMatches:
    def __init__(
        self,
        db: sqlite3.Connection,
        request: pb.SearchRequest,
        scope: Scope,
        page: Page,
        confirmer: Confirmer,
        is_wanted: bool,
    ) -> None:
        self._db = db
        self._request = request
        self._sessions = scope.sessions
        self._page = page
        self._confirmer = confirmer
        # A label is no event, so it passes no filter of events.
        self._is_wanted = is_wanted and not any(
            (request.session, request.kinds, request.origins, request.tools, request.failed)
        )

    def take(self, stages: list[Stage]) -> None:
        """Add the sessions whose labels match: first those with a label that is the whole text."""
        for stage in stages:
            for match in sorted(self._matches(stage), key=lambda one: not one.is_whole_label):
                if self._page.is_full:
                    return
                if match.session not in self._page.shown and match.session not in self._page.groups:
                    self._add(match, stage)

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
        wanted = deepcopy(self._request.filter)
        wanted.ClearField("repo")  # It is slow to find, and the scope has its sessions.
        where = session_list.matching(self._db, wanted)
        for session, text in self._db.execute(
            "SELECT session, text FROM labels CROSS JOIN sessions ON id = session"
            f" WHERE kind != ? AND NOT removed AND {where} ORDER BY updated_at DESC, kind, slot",
            (Kind.STAR, *where.values),
        ):
            if self._sessions is None or session in self._sessions:
                # Masked before it is matched, so that no search can spell out a secret in it.
                found[session].append(text if self._request.raw else _masked(text))
        return found

    def _matches(self, stage: Stage) -> Iterator[_Match]:
        for session, labels in self._labels.items():
            text = _searchable(", ".join(labels))
            spans = []
            for pattern in stage.patterns:
                spans += pattern.first(text, 1)
            if spans and len(spans) >= stage.needed:
                start, end = spans[0]
                yield _Match(session, text.original, spans[0], text.original[start:end] in labels)

    def _add(self, match: _Match, stage: Stage) -> None:
        session = self._confirmer.session(match.session)
        query = "SELECT * FROM events WHERE session = ? ORDER BY place, seq LIMIT 1"
        event = self._db.execute(query, (match.session,)).fetchone()
        if not session or not event:
            return
        body, secrets = Body(match.text), snippets.Secrets(match.text)
        found = Found(
            session, event, body, stage, match.place, secrets, in_title=True, in_labels=True
        )
        if not self._confirmer.is_unwanted(found):
            self._page.groups[match.session] = [found]


# A picker searches at each keystroke, and the labels are the same each time.
@lru_cache(maxsize=16_384)
def _searchable(labels: str) -> Text:
    return Text(labels)


@lru_cache(maxsize=16_384)
def _masked(label: str) -> str:
    return redact(label)


@lru_cache(maxsize=16_384)
def _comparable(text: str) -> str:
    return " ".join(fold(text).lower().split())
