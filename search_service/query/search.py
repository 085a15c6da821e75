"""Runs a search: takes the stages in order until a page of sessions is full.

A cursor holds what was already shown, not a position. The next page is the best of the rest, so
nothing is skipped or repeated however the index has changed in between.
"""

import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import filterfalse, islice
from operator import itemgetter, mul
from typing import Any

from tantivy import DocAddress, Occur, Order, Query, Searcher

from search_service.query import snippets
from search_service.query.filters import Clause, Scope
from search_service.query.index_reader import IndexReader
from search_service.query.matches import Pattern, Text
from search_service.query.plans import Plan, Stage, anywhere, one_of, without_guesses
from search_service.query.related import ranking
from search_service.query.related.meaning import Meaning
from search_service.query.related.question import Question
from search_service.query.related.ranking import Ranked
from search_service.replies.messages import Presenter, enum
from threadline.errors import ThreadlineError, usage
from threadline.model import Body, Kind, Origin, Relation
from threadline.redaction import Span, could_be_masked
from threadline.rpc import cursors
from threadline.store.blobs import load_body
from threadline.store.database import last_id
from threadline.store.index_schema import is_index_fault
from threadline.store.lookup import find_session, full_id, json_list, short_id
from threadline.system.clock import timestamp
from threadline.text import clean, count
from threadline.v1 import search_pb2 as pb
from threadline.v1.history_pb2 import Notice

LONGEST_QUERY = 50_000
_BUDGET_SECONDS = 5.0
_FIRST_ROUND = 200
_EVENTS_SHOWN = 3
_EVENTS_TRIED = 8
_EVENTS_TRIED_FOR_A_WORD = 30
# A session with a second and third good event is likelier to be the one meant.
_SUPPORT = (1.0, 0.25, 0.1)
_SIBLING_DECAY = 0.5


@dataclass
class _Found:
    session: sqlite3.Row
    event: sqlite3.Row
    body: Body
    stage: Stage
    place: Span
    secrets: snippets.Secrets
    in_title: bool = False


class _OutOfTime(Exception):
    pass


class Search:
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
        if request.semantic and not meaning.model_name:
            raise ThreadlineError(
                "not_enabled", "Semantic search is off.", "Run `threadline semantic enable`."
            )
        self._meaning = meaning
        # Text that is nothing but escapes must not become the empty query, which matches
        # everything.
        self._plan = Plan(clean(request.query).strip() or request.query.strip())
        self._scope = Scope(db, request)
        self._present = Presenter(db, request.raw)
        self._limit = cursors.page_size(request.limit, default=10, largest=500)
        # Within one session the hits are events; otherwise each session is one hit.
        self._unit = "id" if request.session else "session"
        self._identity = _identity(request)
        self._attempt, self._shown = 0, set[int]()
        if request.cursor:
            self._attempt, gaps = cursors.decode(
                self._identity, request.cursor, tuple[int, list[int]]
            )
            self._shown = cursors.from_gaps(gaps)
        self._groups: dict[int, list[_Found]] = {}
        self._sessions: dict[int, sqlite3.Row | None] = {}
        self._deadline = time.monotonic() + _BUDGET_SECONDS
        self._notices: list[Notice] = []
        self._note_what_is_left_out()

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
        query = "SELECT * FROM sessions WHERE native_id IN (SELECT value FROM json_each(?))"
        for session in db.execute(query, (json_list(request.asking),)) if request.asking else ():
            self._sessions[session["id"]] = None
            message = f"The asking session is left out; --session {full_id(session)} searches it."
            self._notices.append(Notice(kind="asking_session", message=message))

    def run(self, index: IndexReader) -> pb.SearchResponse:
        try:
            self._collect(index)
        except _OutOfTime:
            message = (
                f"The search stopped after {_BUDGET_SECONDS:g} seconds and may lack hits."
                " Add a word or a filter."
            )
            self._notices.append(Notice(kind="budget", message=message))
        page = list(self._groups)[: self._limit]
        self._note_masking([found for unit in page for found in self._groups[unit]])
        response = pb.SearchResponse(notices={one.message: one for one in self._notices}.values())
        for unit in page:
            about = self._about(self._groups[unit][0].session)
            best, *others = (self._hit(found, about) for found in self._groups[unit])
            best.also.extend(others)
            response.hits.append(best)
        if len(self._groups) > self._limit:
            position = (self._attempt, cursors.gaps(self._shown.union(page)))
            response.next_cursor = cursors.encode(self._identity, position)
        return response

    def _note_masking(self, shown: list[_Found]) -> None:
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

    @property
    def _full(self) -> bool:
        return len(self._groups) > self._limit

    def _collect(self, index: IndexReader) -> None:
        request = self._request
        if opened := index.searcher(self._db):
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
        for stage in self._plan.without_index(request.exact, request.substring):
            self._scan(stage)

    def _search_index(self, searcher: Searcher) -> None:
        request, plan = self._request, self._plan
        attempts = [
            plan.direct(searcher, request.exact, request.substring),
            plan.mid_word(searcher) if plan.is_indexable and not request.substring else [],
        ]
        # Each attempt is made only when those before it found nothing, on this page or the first.
        for number, stages in enumerate([] if request.semantic else attempts):
            self._take(searcher, stages)
            if number >= self._attempt and (self._groups or self._shown):
                self._attempt = number
                return
        self._attempt = len(attempts)
        if plan.text and not request.exact:
            self._take_related(searcher)

    def ranked(self, searcher: Searcher) -> tuple[Question, list[Ranked]]:
        """The sessions that are left, by the words of the question and, when that is on, by its
        meaning.
        """
        request, text = self._request, self._plan.text
        if not self._may_see_secrets and not request.semantic:
            text = without_guesses(text, partial(self._is_shown, searcher))
        question = Question(searcher, text)
        found = (
            []
            if request.semantic
            else ranking.by_words(self._db, searcher, question, self._clauses())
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
            self._db, [one for one in found if self._session(one.session)], question.period
        )

    def _is_shown(self, searcher: Searcher, word: str) -> bool:
        """Whether some event holds the word outside a secret."""
        stage = Stage(pb.MATCH_EXACT, [], [Pattern.as_typed(word)], 1)
        hits = searcher.search(anywhere(word), _EVENTS_TRIED_FOR_A_WORD, False).hits
        if not hits:
            return False
        numbers: list[Any] = searcher.fast_field_values("id", [address for _, address in hits])
        return any(self._confirm(number, stage) for number in numbers)

    def _take_related(self, searcher: Searcher) -> None:
        tried: set[int] = set()
        while not self._full:
            question, sessions = self.ranked(searcher)
            fresh = [
                (one, [event for event in one.events if event not in tried]) for one in sessions
            ]
            for one, events in fresh:
                groups = (
                    [(one.session, events)]
                    if self._unit == "session"
                    else [(event, [event]) for event in events]
                )
                for unit, documents in groups:
                    if not (self._full or unit in self._shown or unit in self._groups):
                        self._confirm_related(unit, documents, one, question.patterns)
                tried.update(events)
            # A ranking compares only so many sessions, so a larger page takes another, of the rest.
            if len(sessions) < ranking.SESSIONS_COMPARED // 2 or not any(
                events for _, events in fresh
            ):
                return

    def _confirm_related(
        self, unit: int, documents: list[int], session: Ranked, patterns: list[Pattern]
    ) -> None:
        found: list[_Found] = []
        for number in documents[:_EVENTS_TRIED]:
            near = session.near.get(number)
            stage = Stage(
                pb.MATCH_SEMANTIC if near else pb.MATCH_RELATED, [], patterns, 0 if near else 1
            )
            one = self._confirm(number, stage) if len(found) < _EVENTS_SHOWN else None
            if one and (not near or self._scope.admits(one.event, one.session, one.body)):
                one.place = (near.start, near.start) if near and near.start else one.place
                found.append(one)
                self._groups[unit] = found

    def _clauses(self) -> list[Clause]:
        """The filters, without what is finished, so that one long session hides no other."""
        clauses = self._scope.clauses()
        hidden = [number for number, row in self._sessions.items() if row is None]
        for field, ids in ((self._unit, [*self._shown, *self._groups]), ("session", hidden)):
            if ids:
                clauses.append((Occur.MustNot, one_of(field, ids)))
        return clauses

    def _filtered(self, query: Query) -> Query:
        clauses = self._clauses()
        return Query.boolean_query([(Occur.Must, query), *clauses]) if clauses else query

    def _take(self, searcher: Searcher, stages: Iterable[Stage]) -> None:
        for stage in stages:
            if self._full:
                return
            if stage.gate and not searcher.search(self._filtered(stage.gate()), 1, False).hits:
                continue
            if not stage.queries:
                self._scan(stage)
            for number, make_query in enumerate(stage.queries, 1):
                try:
                    self._drain(searcher, stage, make_query())
                    break
                except ValueError:
                    if number == len(stage.queries):
                        raise

    def _drain(self, searcher: Searcher, stage: Stage, query: Query) -> None:
        """Fetch candidates in rounds."""
        tried: set[int] = set()
        size = max(_FIRST_ROUND, 4 * self._limit)
        while True:
            order = "at" if stage.newest_first else None
            hits = searcher.search(self._filtered(query), size, False, order, order=Order.Desc).hits
            for unit, documents in self._ranked(searcher, hits, stage, tried):
                self._confirm_group(unit, documents, stage, tried)
                if self._full:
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
                scored[number if self._unit == "id" else session].append((weight, at, number))
        worth = {}
        for unit, events in scored.items():
            events.sort(reverse=True)
            worth[unit] = (sum(map(mul, _SUPPORT, map(itemgetter(0), events))), *events[0][1:])
        if self._unit == "session":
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
        """Two hundred sub-agents of one session must not fill the page."""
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
        found: list[_Found] = []
        for position, number in enumerate(documents):
            # The session after the page's last only shows that there is another page.
            if len(found) == (1 if self._full else _EVENTS_SHOWN) or (
                found and position >= _EVENTS_TRIED
            ):
                break
            tried.add(number)
            if one := self._confirm(number, stage):
                found.append(one)
                self._groups[unit] = found

    def _scan(self, stage: Stage) -> None:
        """Read the store itself, newest first."""
        query = "SELECT id FROM sessions WHERE visible ORDER BY updated_at DESC"
        for (session,) in self._db.execute(query).fetchall():
            if self._scope.sessions is not None and session not in self._scope.sessions:
                continue
            for (number,) in self._db.execute(
                "SELECT id FROM events WHERE session = ? ORDER BY place, seq", (session,)
            ):
                unit = number if self._unit == "id" else session
                if self._full:
                    return
                if unit in self._groups or unit in self._shown:
                    continue
                found = self._confirm(number, stage)
                if found and self._scope.admits(found.event, found.session, found.body):
                    self._groups[unit] = [found]

    def _confirm(self, number: int, stage: Stage) -> _Found | None:
        """The store has the last word: the index may be behind it, and knows tokens, not text."""
        if time.monotonic() > self._deadline:
            raise _OutOfTime
        in_title = number < 0
        query = "SELECT * FROM events WHERE " + (
            "session = -? ORDER BY place, seq LIMIT 1" if in_title else "id = ?"
        )
        event = self._db.execute(query, (number,)).fetchone()
        if not event or (in_title and not stage.patterns) or (event["shadowed"] and not in_title):
            return None
        if not (session := self._session(event["session"])):
            return None
        body = Body(session["title"]) if in_title else load_body(self._db, number)
        if body.echo:
            return None
        text = Text(body.text)
        secrets = snippets.Secrets(body.text)
        most = 1 if len(stage.patterns) == 1 else 20
        spans = [self._places(pattern, text, secrets, most) for pattern in stage.patterns]
        if sum(map(bool, spans)) < stage.needed:
            return None
        return _Found(session, event, body, stage, snippets.best_place(spans), secrets, in_title)

    def _places(
        self, pattern: Pattern, text: Text, secrets: snippets.Secrets, most: int
    ) -> list[Span]:
        places: Iterator[Span] = pattern.find(text)
        if not self._may_see_secrets:
            # Otherwise a caller could read a masked secret by guessing it a character at a time.
            # They are dropped before any are counted, or a right guess would crowd out a visible
            # match and so show itself.
            places = filterfalse(secrets.touch, places)
        return list(islice(places, most))

    def _session(self, number: int) -> sqlite3.Row | None:
        if number not in self._sessions:
            query = "SELECT * FROM sessions WHERE id = ? AND visible"
            self._sessions[number] = self._db.execute(query, (number,)).fetchone()
        return self._sessions[number]

    def _about(self, session: sqlite3.Row) -> dict[str, Any]:
        return {
            "session_id": full_id(session),
            "short_id": short_id(self._db, session),
            "provider": session["provider"],
            "title": self._present.title(session),
            "repo": self._present.mask(session["repo"]),
            "parent_id": session["parent"],
            "relation": enum("RELATION", session["relation"]),
            "source_missing": bool(session["source_missing"]),
        }

    def _hit(self, found: _Found, about: dict[str, Any]) -> pb.Hit:
        session = found.session
        event = found.event
        text = found.body.text
        secrets = [] if self._present.raw else found.secrets.near(found.place)
        snippet, highlights = snippets.snippet(text, found.place, secrets, found.stage.patterns)
        return pb.Hit(
            **about,
            seq=event["seq"],
            at=timestamp(event["at"] or session["started_at"]),
            kind=enum("KIND", event["kind"]),
            origin=enum("ORIGIN", event["origin"]),
            tool=found.body.tool.name if found.body.tool else "",
            inherited=bool(event["inherited"]) and not found.in_title,
            abandoned=bool(event["abandoned"]) and not found.in_title,
            in_title=found.in_title,
            match=found.stage.match,
            snippet=snippet,
            highlights=[pb.Highlight(start=start, end=end) for start, end in highlights],
        )


class Recall(Search):
    """A search always gives its best.

    This gives only the sessions that bear on the text, which may be none.
    """

    def _search_index(self, searcher: Searcher) -> None:
        question, sessions = self.ranked(searcher)
        for one in ranking.relevant(sessions)[: self._limit]:
            self._confirm_related(one.session, one.events, one, question.patterns)

    def _note_masking(self, shown: list[_Found]) -> None:
        """Nobody asked for a match, so none can be missed."""


def _identity(request: pb.SearchRequest) -> bytes:
    """What must stay the same from page to page.

    Times may move, since `7d` means another moment each time.
    """
    fixed = pb.SearchRequest()
    fixed.CopyFrom(request)
    for name in ("limit", "cursor", "raw"):
        fixed.ClearField(name)
    fixed.filter.since.seconds = fixed.filter.since.nanos = fixed.filter.until.seconds = (
        fixed.filter.until.nanos
    ) = 0
    return fixed.SerializeToString(deterministic=True)
