"""Scores whole sessions: the words of a question are spread over the turns that describe, diagnose
and fix a thing.
"""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from tantivy import Occur, Query, Searcher

from search_service.query.filters import Clause
from search_service.query.related.dates import Period
from search_service.query.related.meaning import Near
from search_service.query.related.question import Question, Term
from search_service.sessions.session_list import Where
from threadline.store.index_schema import SCHEMA
from threadline.store.lookup import EACH, json_list

_EVENTS_OF_A_TERM = 300
SESSIONS_COMPARED = 60
_EVENTS_COMPARED = 1500
_TURN_EVENTS = 12
_TURN_WEIGHT = 0.3
_STRETCH_EVENTS = 64
# A small archive is taken for part of a larger one, or no word in it would seem rare.
_UNSEEN_SESSIONS = 30
# As BM25's k1 and b, for a whole session against one of 50 events.
_SATURATION = 1.0
_LENGTH_WEIGHT = 0.3
_USUAL_EVENTS = 50
_IN_PERIOD = 2.5
_WORDS_WEIGHT = 0.4
_UNRELATED_BELOW = 0.2
_NEXT_PASSAGES = (1, 0.3, 0.15)


@dataclass
class Ranked:
    session: int
    score: float = 0
    events: list[int] = field(default_factory=list)
    """Best first."""
    coverage: float = 0
    """The share of the question, by the rarity of its words, that the session holds."""
    words: int = 0
    strength: float = 0
    """Its words' worth, counted in words that no other session holds."""
    is_said_whole: bool = False
    """One message holds every word.

    Among much tool output any message counts as long, which lowers its coverage.
    """
    with_all_words: set[int] = field(default_factory=set)
    """The events that hold every word."""
    near: dict[int, Near] = field(default_factory=dict)

    @property
    def similarity(self) -> float:
        return max((one.similarity for one in self.near.values()), default=0)


# For each term, how well each event holds it: about 1 for one mention in a message of usual length.
Mentions = dict[Term, dict[int, float]]


def by_words(
    db: sqlite3.Connection, searcher: Searcher, question: Question, scope: list[Clause]
) -> list[Ranked]:
    sessions: dict[int, Mentions] = defaultdict(lambda: defaultdict(dict))
    total = db.execute("SELECT count(*) FROM main.sessions").fetchone()[0]

    def look_up(term: Term, clauses: list[Clause], most: int) -> tuple[int, int]:
        query = Query.boolean_query([(Occur.Must, term.query), *clauses])
        hits = searcher.search(query, most, False).hits
        ids, owners = (
            searcher.fast_field_values(name, [address for _, address in hits])
            for name in ("id", "session")
        )
        for (score, _), event, owner in zip(hits, ids, owners, strict=True):
            sessions[int(owner or 0)][term][int(event or 0)] = score / term.rarity
        return len(hits), len(set(owners))

    rarity, common = {}, []
    for term in question.terms:
        events, holders = look_up(term, scope, _EVENTS_OF_A_TERM)
        if events == _EVENTS_OF_A_TERM:
            common.append(term)
            holders = min(total, holders * max(term.events, events) // events)
        rarity[term] = _rarity(total, holders, term.rarity) * (term.hint or 1)
    rarest = _rarity(total, 1, question.rarity(1))

    def at_best(session: int) -> float:
        return sum(
            rarity[term] * max(events.values()) for term, events in sessions[session].items()
        )

    likely = sorted(sessions, key=at_best, reverse=True)[:SESSIONS_COMPARED]
    within = (
        Occur.Must,
        Query.const_score_query(Query.term_set_query(SCHEMA, "session", likely), 0.0),
    )
    for term in common:
        look_up(term, [*scope, within], _EVENTS_COMPARED)
    ranked = [
        _scored(db, session, sessions[session], rarity, rarest)
        for session in likely
        if _words_in(sessions[session]) >= question.needed
    ]
    return sorted(ranked, key=lambda one: -one.score)


def _words_in(mentions: Mentions) -> int:
    return sum(not term.hint for term in mentions)


def _scored(
    db: sqlite3.Connection,
    session: int,
    mentions: Mentions,
    rarity: dict[Term, float],
    rarest: float,
) -> Ranked:
    size = db.execute("SELECT event_count FROM main.sessions WHERE id = ?", (session,)).fetchone()
    damping = _SATURATION * (
        1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * math.sqrt((size[0] if size else 0) / _USUAL_EVENTS)
    )
    seqs, trust, messages = _facts(db, set().union(*mentions.values()))
    by_event: dict[int, float] = defaultdict(float)
    by_turn: dict[int, float] = defaultdict(float)
    by_stretch: dict[int, float] = defaultdict(float)
    whole = 0.0
    for term, events in mentions.items():
        weight = rarity[term]
        for event in events.keys() & trust.keys():
            events[event] *= trust[event]
        for event, worth in events.items():
            by_event[event] += weight * worth
        often = sum(events.values())
        whole += weight * often * (1 + _SATURATION) / (often + damping)
        # A title stands with the first events.
        rising = sorted([(worth, seqs.get(event, 0)) for event, worth in events.items()])
        for window, worth in _best_in_windows(rising, _TURN_EVENTS).items():
            by_turn[window] += weight * worth
        if not term.hint:
            for window, worth in _best_in_windows(rising, _STRETCH_EVENTS).items():
                by_stretch[window] += weight * worth if worth < 1 else weight
    # A long session holds every word somewhere, so only one stretch of it counts here.
    held = max(by_stretch.values(), default=0)
    needed = [mentions.get(term, ()) for term in rarity if not term.hint]
    with_all = set(by_event).intersection(*needed) if needed else set()
    return Ranked(
        session,
        score=whole + _TURN_WEIGHT * max(by_turn.values()),
        events=sorted(by_event, key=by_event.__getitem__, reverse=True),
        coverage=held / (sum(weight for term, weight in rarity.items() if not term.hint) or 1),
        words=_words_in(mentions),
        strength=whole / rarest,
        is_said_whole=bool(messages & with_all),
        with_all_words=with_all,
    )


def _facts(
    db: sqlite3.Connection, events: set[int]
) -> tuple[dict[int, int], dict[int, float], set[int]]:
    """Each event's seq, the weight of those that count for less, and which are messages."""
    seqs, trust, messages = {}, {}, set()
    query = f"SELECT id, seq, kind, origin, abandoned FROM events WHERE id IN {EACH}"
    for event, seq, kind, origin, abandoned in db.execute(query, (json_list(events),)):
        seqs[event] = seq
        if abandoned or kind == "thinking":
            trust[event] = (0.8 if kind == "thinking" else 1) * (0.5 if abandoned else 1)
        elif kind in ("user", "assistant") and origin != "injected":
            messages.add(event)
    return seqs, trust, messages


def _best_in_windows(rising: list[tuple[float, int]], size: int) -> dict[int, float]:
    """A term's best worth in each window of `size` events. The windows overlap by half.

    `rising` has each mention's worth and seq, the best last.
    """
    half = size // 2
    best = {}
    for worth, seq in rising:
        window = seq // half
        best[window] = best[window + 1] = worth
    return best


def _rarity(sessions: int, holders: int, among_events: float) -> float:
    return (
        math.log(1 + (max(sessions - holders, 0) + _UNSEEN_SESSIONS) / (holders + 0.5))
        + 0.25 * among_events
    )


def with_meaning(worded: Sequence[Ranked], near: Sequence[Near]) -> list[Ranked]:
    """Merges the ranking by words with the ranking by meaning.

    Words count by how much of the question the best session holds, so meaning decides when few of
    them occur.
    """
    ranked = {one.session: one for one in worded}
    scale = _WORDS_WEIGHT * worded[0].coverage / worded[0].score if worded else 0
    for one in worded:
        one.score *= scale
    for passage in near:
        if passage.similarity >= _UNRELATED_BELOW:
            ranked.setdefault(passage.session, Ranked(passage.session)).near.setdefault(
                passage.event, passage
            )
    for one in ranked.values():
        nearest = [passage.similarity - _UNRELATED_BELOW for passage in one.near.values()]
        one.score += sum(
            share * worth for share, worth in zip(_NEXT_PASSAGES, nearest, strict=False)
        )
        one.events = list(
            dict.fromkeys([*list(one.near)[:1], *one.events[:2], *one.near, *one.events])
        )
    return sorted(ranked.values(), key=lambda one: -one.score)


def in_order(
    db: sqlite3.Connection, ranked: Sequence[Ranked], period: Period | None
) -> list[Ranked]:
    """The sessions, best first.

    The time that the question names moves a session up, and each further sub-agent of one parent
    counts half.
    """
    query = "SELECT * FROM sessions WHERE visible AND id IN (SELECT value FROM json_each(?))"
    rows = {
        row["id"]: row for row in db.execute(query, (json_list(one.session for one in ranked),))
    }
    siblings: dict[str, int] = defaultdict(int)
    for one in (ranked := [one for one in ranked if one.session in rows]):
        row = rows[one.session]
        if period and _was_active(db, one.session, period):
            one.score *= _IN_PERIOD
        if row["relation"] == "subagent":
            one.score *= 0.5 ** siblings[row["parent"]]
            siblings[row["parent"]] += 1
    return sorted(ranked, key=lambda one: (-one.score, -rows[one.session]["updated_at"]))


def _was_active(db: sqlite3.Connection, session: int, period: Period) -> bool:
    where = (
        Where().add("id = ?", session).during(*(round(end.timestamp() * 1000) for end in period))
    )
    return db.execute(f"SELECT 1 FROM sessions WHERE {where}", where.values).fetchone() is not None


def relevant(ranked: Sequence[Ranked]) -> list[Ranked]:
    """The sessions that bear on the question.

    Several rare words, or most of a short task's, or its meaning. The limits were set on the tuning
    tasks.
    """
    passing = [
        one
        for one in ranked
        if (one.strength >= 2.4 and one.coverage >= 0.2)
        or one.coverage >= 0.45
        or one.similarity >= 0.47
        or one.is_said_whole
    ]
    return [one for one in passing if one.score >= passing[0].score / 2]
