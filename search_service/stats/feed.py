"""Every session's new events.

A cursor is an event's row id, which only grows, so nothing is skipped or repeated.
"""

import sqlite3
from typing import Any

from search_service.provenance.file_uses import family, naming
from search_service.replies.messages import PAGE_BYTES, Presenter
from search_service.sessions import session_list
from threadline.rpc import cursors
from threadline.store.database import last_id
from threadline.store.lookup import EACH, find_session, json_list
from threadline.v1 import anatomy_pb2 as pb
from threadline.v1.history_pb2 import Kind, Origin
from threadline.v1.search_pb2 import FeedRequest

_NAME = b"feed"
_EVENT_CHARACTERS = 20_000
# Without NOT INDEXED, SQLite may start from a session and sort all its events.
_EVENTS = "FROM events NOT INDEXED CROSS JOIN sessions ON sessions.id = session"


def feed(db: sqlite3.Connection, request: FeedRequest) -> pb.FeedResponse:
    limit = cursors.page_size(request.limit, default=200, largest=500)
    end = last_id(db, "events")
    after = cursors.decode(_NAME, request.cursor, int) if request.cursor else None
    if after == end:  # Most polls find nothing.
        return pb.FeedResponse(next_cursor=request.cursor)
    where = _wanted(db, request)
    if after is None:
        query = (
            f"SELECT min(id) - 1 FROM (SELECT events.id {_EVENTS} WHERE {where} ORDER BY events.id"
            " DESC LIMIT ?)"
        )
        after = db.execute(query, (*where.values, max(request.tail, 0))).fetchone()[0]
    response = pb.FeedResponse()
    present = Presenter(db, raw=False)
    size = 0
    about: dict[int, dict[str, Any]] = {}
    query = (
        f"SELECT events.*, provider, repo {_EVENTS} WHERE {where} AND events.id > ?"
        " ORDER BY events.id"
    )
    for row in db.execute(query, (*where.values, end if after is None else after)):
        if len(response.items) == limit or size > PAGE_BYTES:
            end, response.more = row["id"] - 1, True
            break
        if (session := row["session"]) not in about:
            about[session] = {
                "provider": row["provider"],
                "repo": present.mask(row["repo"]),
                **naming(db, session),
            }
        event = present.event(row, _EVENT_CHARACTERS)
        size += response.items.add(
            event=event, cursor=cursors.encode(_NAME, row["id"]), **about[session]
        ).ByteSize()
    response.next_cursor = cursors.encode(_NAME, end)
    return response


def _wanted(db: sqlite3.Connection, request: FeedRequest) -> session_list.Where:
    where = session_list.matching(db, request.filter, by_time=False).add("NOT inherited")
    if request.session:
        members = family(db, find_session(db, request.session))
        where.add(f"session IN {EACH}", json_list(member["id"] for member in members))
    if request.kinds:
        where.add(f"kind IN {EACH}", json_list(_stored(Kind.Name(kind)) for kind in request.kinds))
    if request.origins:
        where.add(
            f"origin IN {EACH}",
            json_list(_stored(Origin.Name(origin)) for origin in request.origins),
        )
    return where.add("failed") if request.failed else where


def _stored(enum_name: str) -> str:
    return enum_name.partition("_")[2].lower()
