"""Fills a page with the sessions that are related to a question, when none matches it."""

import sqlite3
from dataclasses import dataclass
from functools import partial
from typing import Any

from tantivy import Searcher

from search_service.query.filters import Scope
from search_service.query.hits import Confirmer, Found
from search_service.query.matches import Pattern
from search_service.query.paging import EVENTS_SHOWN, EVENTS_TRIED, Page
from search_service.query.plans import Plan, Stage, anywhere, without_guesses
from search_service.query.related import ranking
from search_service.query.related.meaning import Meaning
from search_service.query.related.question import Question, is_known
from search_service.query.related.ranking import Ranked
from search_service.query.stages import Stages
from search_service.query.typos import Speller
from threadline.errors import ThreadlineError
from threadline.redaction import could_be_masked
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
        question = Question(searcher, text, self._speller(searcher).commoner_spelling)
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
            if len(found) == EVENTS_SHOWN:
                return

    def corrected(self, searcher: Searcher) -> str:
        """The text, with the words that the archive lacks spelled as it has them."""

        def is_usable(word: str) -> bool:
            if not is_known(searcher, word):
                return False
            # A right guess at a secret must be corrected as a wrong one is.
            is_guess = not self._confirmer.may_see_secrets and could_be_masked(word)
            return not is_guess or self._is_shown(searcher, word)

        return self._speller(searcher).corrected(self.plan.text, is_usable)

    def _speller(self, searcher: Searcher) -> Speller:
        return Speller(searcher, partial(self._is_shown, searcher))

    def _is_shown(self, searcher: Searcher, word: str) -> bool:
        """Whether some event holds the word outside a secret."""
        stage = Stage(pb.MATCH_EXACT, [], [Pattern.as_typed(word)], 1)
        hits = searcher.search(anywhere(word), _EVENTS_TRIED_FOR_A_WORD, False).hits
        if not hits:
            return False
        numbers: list[Any] = searcher.fast_field_values("id", [address for _, address in hits])
        return any(self._confirmer.holds(number, stage) for number in numbers)
