"""Finds the sessions that a person may mean by a few words, with one repository's first."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress

from search_service.replies.messages import Presenter
from search_service.sessions import session_list
from threadline.errors import ThreadlineError
from threadline.model import Relation
from threadline.rpc import cursors
from threadline.store.lookup import EACH, find_session, json_list
from threadline.v1 import search_pb2 as pb
from threadline.v1.history_pb2 import Notice

# Fewer letters are the start of some id by chance.
_SHORTEST_ID = 4
_DEEPEST_SUBAGENT = 10

Match = tuple[sqlite3.Row, pb.Hit | None]
Searching = Callable[[pb.SearchRequest, bool], pb.SearchResponse]
"""Takes a request, and whether to rank the sessions that have no exact hit."""


def candidates(
    db: sqlite3.Connection, request: pb.CandidatesRequest, search: Searching
) -> pb.CandidatesResponse:
    limit = cursors.page_size(request.limit, default=20, largest=500)
    response = pb.CandidatesResponse()
    if request.query.strip():
        matches = [*_named(db, request), *_matching(db, request, limit, search, response)]
    else:
        matches = list(_latest(db, request, limit + 1))
    best: dict[int, Match] = {}
    for session, hit in matches:
        starter = _starter(db, session)
        best.setdefault(starter["id"], (starter, hit))
    response.more |= len(best) > limit
    present = Presenter(db, raw=False)
    for session, hit in list(best.values())[:limit]:
        response.candidates.add(session=present.session(session), hit=hit)
    return response


def _filters(request: pb.CandidatesRequest) -> Iterator[pb.SessionFilter]:
    """The preferred repository's filter, if there is one, and then the request's own."""
    if request.HasField("preferred") and not request.filter.HasField("repo"):
        narrowed = pb.SessionFilter(repo=request.preferred)
        narrowed.MergeFrom(request.filter)
        yield narrowed
    yield request.filter


def _latest(db: sqlite3.Connection, request: pb.CandidatesRequest, most: int) -> Iterator[Match]:
    for wanted in _filters(request):
        where = session_list.matching(db, wanted)
        where.add("relation IS NOT ? AND NOT automated", Relation.SUBAGENT)
        where.add(f"native_id NOT IN {EACH}", json_list(request.asking))
        query = f"SELECT * FROM sessions WHERE {where} ORDER BY updated_at DESC, id DESC LIMIT ?"
        rows = db.execute(query, [*where.values, most]).fetchall()
        yield from ((row, None) for row in rows)
        if len(rows) == most:
            return


def _named(db: sqlite3.Connection, request: pb.CandidatesRequest) -> Iterator[Match]:
    """The session whose id or name the query is, if it passes the filter."""
    typed = request.query.strip()
    if len(typed) < _SHORTEST_ID:
        return
    with suppress(ThreadlineError):
        session = find_session(db, typed)
        where = session_list.matching(db, request.filter).add("id = ?", session["id"])
        if db.execute(f"SELECT 1 FROM sessions WHERE {where}", where.values).fetchone():
            yield session, None


def _matching(
    db: sqlite3.Connection,
    request: pb.CandidatesRequest,
    limit: int,
    search: Searching,
    response: pb.CandidatesResponse,
) -> Iterator[Match]:
    hits: list[pb.Hit] = []
    notices: dict[str, Notice] = {}
    for wanted in _filters(request):
        asked = pb.SearchRequest(
            query=request.query, filter=wanted, limit=limit, asking=request.asking
        )
        # Once the preferred repository fills the page, only an exact hit can still get onto it.
        found = search(asked, len(hits) < limit)
        hits += found.hits
        response.more |= found.HasField("next_cursor")
        # What was said of a search that found nothing is not true of the rows.
        if found.hits or not hits:
            notices |= {notice.message: notice for notice in found.notices}
        if sum(hit.match == pb.MATCH_EXACT for hit in hits) >= limit:
            break
    response.notices.extend(notices.values())
    for hit in sorted(hits, key=lambda hit: (not hit.in_labels, hit.match != pb.MATCH_EXACT)):
        if session := session_list.with_id(db, hit.session_id):
            yield session, hit


def _starter(db: sqlite3.Connection, session: sqlite3.Row) -> sqlite3.Row:
    """The session itself or, for a sub-agent, the one that a person can resume."""
    for _ in range(_DEEPEST_SUBAGENT):
        if session["relation"] != Relation.SUBAGENT:
            break
        session = session_list.with_id(db, session["parent"]) or session
    return session
