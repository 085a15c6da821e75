"""Runs a search: tries each kind of matching in order, until one finds something."""

import re
import sqlite3
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from tantivy import Searcher

from search_service.query.filters import Scope
from search_service.query.hits import BUDGET_SECONDS, Confirmer, Found, OutOfTime, present_hit
from search_service.query.index_reader import IndexReader
from search_service.query.label_matches import LabelMatches
from search_service.query.matches import Pattern, Regex
from search_service.query.paging import Page
from search_service.query.plans import Plan, Stage, in_conversation, tokens_of
from search_service.query.related import ranking
from search_service.query.related.meaning import Meaning
from search_service.query.related.tier import RelatedTier
from search_service.query.stages import Stages
from search_service.replies.messages import Presenter
from threadline.errors import ThreadlineError, usage
from threadline.redaction import could_be_masked
from threadline.store.database import last_id
from threadline.store.folding import fold
from threadline.store.index_schema import is_index_fault
from threadline.store.lookup import find_session, full_id, json_list
from threadline.text import clean, count, one_line
from threadline.v1 import search_pb2 as pb
from threadline.v1.history_pb2 import Notice

LONGEST_QUERY = 50_000
# Other tools' syntax. It is still searched as typed, since a shell line or a flag may be meant.
_HINTS = (
    (
        re.compile(r"[\w.-]+(?:(?:\|| OR )[\w.-]+)+"),
        "The text was searched as typed. For one word or another, use --any or --regex.",
    ),
    (
        re.compile(r"(?:\w+ ){1,4}(?:-|NOT )[^\W\d_]{3,}(?: \w+){0,3}"),
        "The text was searched as typed. To leave a word out, use --without WORD.",
    ),
)


class Search:
    _forgives_typos = True
    _ranks_words_together = True
    _searches_labels = True
    _events_shown = 3

    def __init__(
        self,
        db: sqlite3.Connection,
        request: pb.SearchRequest,
        may_see_secrets: bool,
        meaning: Meaning,
    ) -> None:
        if len(request.query) > LONGEST_QUERY:
            raise usage(
                f"The text is longer than {LONGEST_QUERY:,} characters.", "Search for a part of it."
            )
        self._db = db
        self._request = request
        self._may_see_secrets = may_see_secrets
        if request.semantic and (request.exact or request.lexical or not request.query.strip()):
            raise usage(
                "--semantic takes some text, and neither --exact nor --lexical.", "Leave one out."
            )
        is_alone = not (request.exact or request.semantic or request.substring or request.any)
        if request.regex and not (is_alone and request.query):
            message = (
                "--regex takes an expression, and no --exact, --substring, --any or --semantic."
            )
            raise usage(message, "Leave one out.")
        if request.any and request.exact:
            raise usage("--any and --exact exclude each other.", "Leave one out.")
        if request.semantic and not meaning.model_name:
            raise ThreadlineError(
                "not_enabled", "Semantic search is off.", "Run `threadline semantic enable`."
            )
        # Text that is nothing but escapes must not become the empty query, which matches
        # everything.
        self._typed = clean(request.query).strip() or request.query.strip()
        self._plan = Plan(self._typed)
        self._scope = Scope(db, request)
        self._present = Presenter(db, request.raw)
        self._notices: list[Notice] = []
        self._page = Page(request, self._events_shown)
        self._attempt = 0
        self._confirmer = Confirmer(db, may_see_secrets, request.without)
        self._stages = Stages(db, self._scope, self._page, self._confirmer)
        self._labels = LabelMatches(
            db, request, self._scope, self._page, self._confirmer, self._searches_labels
        )
        self._related = RelatedTier(
            db,
            request,
            self._plan,
            self._scope,
            self._page,
            self._confirmer,
            self._stages,
            meaning,
            self._notices,
            # Within one session, what is asked is whether this very word occurs.
            forgives_typos=self._forgives_typos and not request.session,
        )
        self._note_what_is_left_out()

    def run(self, index: IndexReader) -> pb.SearchResponse:
        try:
            self._collect(index)
        except OutOfTime:
            message = (
                f"The search stopped after {BUDGET_SECONDS:g} seconds and may lack hits."
                " Add a word or a filter."
            )
            self._notices.append(Notice(kind="budget", message=message))
        groups = self._page.hits()
        self._note_masking([found for group in groups for found in group])
        return pb.SearchResponse(
            hits=[present_hit(self._db, self._present, group) for group in groups],
            next_cursor=self._page.next_cursor(),
            notices={one.message: one for one in self._notices}.values(),
        )

    def _collect(self, index: IndexReader) -> None:
        request = self._request
        opened = index.searcher(self._db)
        if opened and request.without and not request.session:
            self._leave_out_sessions(opened[0])
        # Folding leaves nothing of lone accents, and the empty text would match everything.
        if request.regex or (self._typed and not fold(self._typed).strip()):
            expression = request.query if request.regex else rf"\Q{self._typed}\E"
            stage = Stage(pb.MATCH_EXACT, [], [Regex(expression)], 1)
            self._labels.take([stage])
            self._stages.scan(stage)
            return
        self._note_syntax()
        if opened:
            searcher, state = opened
            if (behind := last_id(self._db, "events") - state.last_event) > 0:
                message = (
                    f"The index lacks the last {count(behind, 'event')} read."
                    " `threadline scan` waits for it."
                )
                self._notices.append(Notice(kind="index_behind", message=message))
            try:
                self._search_index(searcher)
                return
            except BaseException as error:
                if not is_index_fault(error):
                    raise
        if last_id(self._db, "events"):
            message = (
                "The index is missing or damaged, so the store was read instead."
                " Run `threadline db reindex`."
            )
            self._notices.append(Notice(kind="index_unusable", message=message))
        self._in_labels(self._plan, request.substring)
        for stage in self._plan.without_index(request.exact, request.substring):
            self._stages.scan(stage)

    def _search_index(self, searcher: Searcher) -> None:
        """Makes each attempt only if those before it found nothing, on this page or the first."""
        request = self._request
        if request.semantic:
            self._related.take(searcher)
            return
        attempts = [self._as_typed]
        if self._plan.is_indexable and not request.substring:
            attempts.append(self._mid_word)
        if self._plan.text and not request.exact:
            attempts += [self._corrected, self._ranked_together]
        for number, attempt in enumerate(attempts):
            self._attempt = number
            attempt(searcher)
            if self._has_hits:
                self._page.attempt = number
                return

    @property
    def _has_hits(self) -> bool:
        """Whether this attempt has any, on this page or an earlier one."""
        return self._attempt >= self._page.attempt and bool(self._page.groups or self._page.shown)

    @property
    def _is_ranked(self) -> bool:
        """Across sessions, words are ranked together, or one event that has them all by chance
        would come before the session that is about them.
        """
        request = self._request
        is_of_sessions = self._ranks_words_together and (request.any or not request.session)
        return self._related.plan.has_several_words and is_of_sessions and not request.exact

    def _as_typed(self, searcher: Searcher) -> None:
        request, plan = self._request, self._related.plan
        self._in_labels(plan, request.substring)
        if not request.exact:
            # In "billing timeout", a tag may be the one word and the session hold the other.
            for rest, sessions in self._labels.remainders(plan):
                with self._scope.narrowed(sessions):
                    self._stages.take(searcher, Plan(rest).direct(searcher, False, False))
        stages = plan.direct(searcher, request.exact or self._is_ranked, request.substring)
        self._take_and_follow(searcher, stages)

    def _in_labels(self, plan: Plan, mid_word: bool) -> None:
        stages = list(plan.without_index(self._request.exact, mid_word))
        if self._request.any and plan.has_several_words:
            stages.append(replace(plan.all_words(), match=pb.MATCH_RELATED, needed=1))
        self._labels.take(stages)

    def _mid_word(self, searcher: Searcher) -> None:
        if self._is_ranked and self._plan.starts_with_a_known_word(searcher):
            return  # "port numbers" is about ports, and no part of "import numbers".
        self._in_labels(self._plan, mid_word=True)
        self._take_and_follow(searcher, self._plan.mid_word(searcher))

    def _take_and_follow(self, searcher: Searcher, stages: Iterable[Stage]) -> None:
        self._stages.take(searcher, stages)
        if self._is_ranked and self._has_hits:
            self._ranked_together(searcher, needs_every_word=not self._request.any)

    def _ranked_together(self, searcher: Searcher, needs_every_word: bool = False) -> None:
        self._related.take(searcher, needs_every_word)
        if self._is_ranked:
            # The ranking compares only so many sessions, and ignores grammar and dates.
            self._stages.take(searcher, self._related.plan.in_one_event(searcher))

    def _corrected(self, searcher: Searcher) -> None:
        text = self._related.corrected(searcher, self._labels.words())
        if text == self._plan.text:
            return
        message = (
            "Nothing is spelled as you typed it, so this was searched instead:"
            f" {one_line(text, 200)}"
        )
        self._notices.append(Notice(kind="corrected", message=message))
        self._related.plan = Plan(text)
        self._as_typed(searcher)

    def _leave_out_sessions(self, searcher: Searcher) -> None:
        """Leaves out the sessions whose conversation holds a word of `without`."""
        for word in filter(tokens_of, self._request.without):
            stage = Stage(pb.MATCH_EXACT, [], [Pattern.as_typed(word, whole=True)], 1)
            hits = searcher.search(in_conversation(word), max(searcher.num_docs, 1), False).hits
            addresses = [address for _, address in hits]
            events: list[Any] = searcher.fast_field_values("id", addresses)
            sessions: list[Any] = searcher.fast_field_values("session", addresses)
            for event, session in zip(events, sessions, strict=True):
                if self._scope.sessions is not None and session not in self._scope.sessions:
                    continue
                if self._confirmer.session(session) and self._confirmer.holds(event, stage):
                    self._confirmer.leave_out(session)

    def _note_syntax(self) -> None:
        if self._request.cursor or "\n" in self._plan.text:
            return
        for form, hint in _HINTS:
            if form.fullmatch(self._plan.text):
                self._notices.append(Notice(kind="plain_text", message=hint))

    def _note_what_is_left_out(self) -> None:
        db, request = self._db, self._request
        if request.session:
            session = find_session(db, request.session)
            if db.execute(
                "SELECT 1 FROM events WHERE session = ? AND shadowed", (session["id"],)
            ).fetchone():
                message = f"What this session inherited is searched under {session['parent']}."
                self._notices.append(Notice(kind="inherited", message=message))
            return
        if not request.asking:
            return
        query = "SELECT * FROM sessions WHERE native_id IN (SELECT value FROM json_each(?))"
        for session in db.execute(query, (json_list(request.asking),)):
            self._confirmer.leave_out(session["id"])
            message = f"The asking session is left out; --session {full_id(session)} searches it."
            self._notices.append(Notice(kind="asking_session", message=message))

    def _note_masking(self, shown: list[Found]) -> None:
        if self._present.raw or not self._plan.text:
            return
        if self._may_see_secrets:
            if any(found.secrets.touch(found.place) for found in shown):
                message = "A match is in text that is masked as a secret. --no-redact shows it."
                self._notices.append(Notice(kind="masked", message=message))
            return
        # Whether a match was in fact hidden must not decide this, or the notice would confirm a
        # guess at a secret.
        # It goes only by what the caller knows already: the query, and whether there are hits.
        if not self._request.cursor and (not shown or could_be_masked(self._plan.text)):
            message = (
                "Text that is masked as a secret is not searched here, so a match in it"
                " would be missing."
                " `threadline search` in a terminal searches it too."
            )
            self._notices.append(Notice(kind="masked", message=message))


class ErrorSearch(Search):
    """Finds an error. One that differs by a letter, or whose words are spread over several
    events, is another error.
    """

    _forgives_typos = False
    _ranks_words_together = False
    _searches_labels = False


class BriefSearch(Search):
    """Gives each session's best event alone, which is all that a picker has room for."""

    _events_shown = 1


class UnrankedSearch(BriefSearch):
    """Leaves out the ranking of whole sessions, which costs most and finds no exact hit."""

    def _ranked_together(self, searcher: Searcher, needs_every_word: bool = False) -> None:
        pass


class Recall(Search):
    """Finds only the sessions that bear on the text, which may be none.

    A search, in contrast, always gives its best.
    """

    _forgives_typos = False
    _searches_labels = False

    def _search_index(self, searcher: Searcher) -> None:
        question, sessions = self._related.ranked(searcher)
        for one in ranking.relevant(sessions)[: self._page.limit]:
            self._related.confirm(one.session, one.events, one, question.patterns)

    def _note_masking(self, shown: list[Found]) -> None:
        """Notes nothing: nobody asked for a match, so none can be missed."""
