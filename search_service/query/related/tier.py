"""Fills a page with the sessions that are related to a question, when none matches it."""

import sqlite3
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from tantivy import Occur, Query, Searcher

from search_service.query.filters import Clause, Scope
from search_service.query.hits import Confirmer, Found
from search_service.query.matches import Pattern
from search_service.query.paging import EVENTS_TRIED, Page
from search_service.query.plans import Plan, Stage, anywhere, one_of, without_guesses
from search_service.query.related import ranking
from search_service.query.related.meaning import Meaning
from search_service.query.related.question import Question, is_known
from search_service.query.related.ranking import Ranked
from search_service.query.stages import Stages
from search_service.query.typos import Speller
from threadline.errors import ThreadlineError
from threadline.v1 import search_pb2 as pb
from threadline.v1.history_pb2 import Notice

_EVENTS_TRIED_FOR_A_WORD = 30


@dataclass
class RelatedTier:
    _db: sqlite3.Connection
    _request: pb.SearchRequest
    plan: Plan
    _scope: Scope
    _page: Page
    _confirmer: Confirmer
    _stages: Stages
    _meaning: Meaning
    _notices: list[Notice]
    forgives_typos: bool
    _shown: dict[tuple[str, bool], bool] = field(default_factory=dict)

    def take(self, searcher: Searcher, needs_every_word: bool = False) -> None:
        tried: set[int] = set()
        while not self._page.is_full:
            question, sessions = self.ranked(searcher)
            compared = len(sessions)
            if needs_every_word:
                words = sum(not term.hint for term in question.terms)
                sessions = [one for one in sessions if one.words >= words]
            fresh = [
                (one, [event for event in one.events if event not in tried]) for one in sessions
            ]
            for one, events in fresh:
                groups = (
                    [(one.session, events)]
                    if self._page.unit == "session"
                    else [(event, [event]) for event in events]
                )
                for unit, documents in groups:
                    if not (
                        self._page.is_full or unit in self._page.shown or unit in self._page.groups
                    ):
                        self.confirm(unit, documents, one, question.patterns)
                tried.update(events)
            # A ranking compares only so many sessions, so a larger page takes another, of the rest.
            if compared < ranking.SESSIONS_COMPARED // 2 or not any(events for _, events in fresh):
                return

    def ranked(self, searcher: Searcher) -> tuple[Question, list[Ranked]]:
        """The sessions that are left, by the words of the question and, when that is on, by its
        meaning.
        """
        request, text = self._request, self.plan.text
        if not self._confirmer.may_see_secrets and not request.semantic:
            text = without_guesses(text, partial(self._is_shown, searcher))
        question = Question(
            searcher,
            text,
            self._speller(searcher).commoner_spelling if self.forgives_typos else lambda word: "",
            lambda word: not (self._confirmer.may_see_secrets or self._is_shown(searcher, word)),
        )
        found = (
            []
            if request.semantic
            else ranking.by_words(self._db, searcher, question, self._stages.clauses())
        )
        is_one_word = len(question.text.split()) == 1 and question.text.isascii()
        if request.semantic or (self._meaning.model_name and not (request.lexical or is_one_word)):
            try:
                near = self._meaning.nearest(
                    self._db, question.text, self._scope.sessions, self._notices
                )
                found = ranking.with_meaning(found, near)
            except ThreadlineError as error:
                if request.semantic:
                    raise
                self._notices.append(
                    Notice(kind="semantic_unavailable", message=f"{error.message} {error.fix}")
                )
        return question, ranking.in_order(
            self._db,
            [one for one in found if self._confirmer.session(one.session)],
            question.period,
        )

    def confirm(
        self, unit: int, documents: list[int], session: Ranked, patterns: list[Pattern]
    ) -> None:
        found: list[Found] = []
        for number in documents[:EVENTS_TRIED]:
            near = session.near.get(number)
            stage = Stage(
                pb.MATCH_SEMANTIC if near else pb.MATCH_RELATED, [], patterns, 0 if near else 1
            )
            one = None
            if number in session.with_all_words and self.plan.has_several_words:
                one = self._confirmer.confirm(number, self.plan.all_words())
            one = one or self._confirmer.confirm(number, stage)
            if one and (not near or self._scope.admits(one.event, one.session, one.body)):
                one.place = (near.start, near.start) if near and near.start else one.place
                found.append(one)
                self._page.groups[unit] = found
            if len(found) == self._page.events_shown:
                return

    def corrected(self, searcher: Searcher, label_words: set[str]) -> str:
        """The text, with the words that the archive lacks spelled as it has them.

        A word that only a secret or a hidden session holds is corrected as if none did, or the
        notice would confirm a guess at it.
        """
        if not self.forgives_typos:
            return self.plan.text
        is_shown = partial(self._is_shown, searcher)
        return self._speller(searcher, label_words).corrected(
            self.plan.text,
            lambda word: word.lower() in label_words or is_known(searcher, word, is_shown),
        )

    def _speller(self, searcher: Searcher, label_words: Collection[str] = ()) -> Speller:
        return Speller(searcher, partial(self._holds, searcher, is_filtered=True), label_words)

    def _is_shown(self, searcher: Searcher, word: str) -> bool:
        """Whether the caller can see the word in some event, whatever the filters."""
        # The filters come first, or other repositories' events could use up the tries.
        return any(self._holds(searcher, word, is_filtered) for is_filtered in (True, False))

    def _holds(self, searcher: Searcher, word: str, is_filtered: bool) -> bool:
        if (word, is_filtered) not in self._shown:
            clauses: list[Clause] = [(Occur.Must, anywhere(word))]
            clauses += self._scope.clauses() if is_filtered else []
            if left_out := self._confirmer.left_out:
                clauses.append((Occur.MustNot, one_of("session", left_out)))
            query = Query.boolean_query(clauses)
            hits = searcher.search(query, _EVENTS_TRIED_FOR_A_WORD, False).hits
            addresses = [address for _, address in hits]
            numbers: list[Any] = searcher.fast_field_values("id", addresses) if hits else []
            stage = Stage(pb.MATCH_EXACT, [], [Pattern.as_typed(word)], 1)
            self._shown[word, is_filtered] = any(
                self._confirmer.holds(number, stage) for number in numbers
            )
        return self._shown[word, is_filtered]
