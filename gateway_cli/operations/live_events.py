"""Follows sessions while their agents are at work."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from gateway_cli.operations.filters import enum_names
from gateway_cli.operations.sessions import find_session
from gateway_cli.replies.plain_json import Json, plain
from gateway_cli.services.connection import Connection
from threadline.text import count
from threadline.v1.anatomy_pb2 import FeedResponse
from threadline.v1.history_pb2 import Kind, Notice, Origin
from threadline.v1.search_pb2 import FeedRequest, ObserveRequest, ObserveResponse, SessionFilter

_FIRST_EVENTS = 10
_POLL_SECONDS = 0.25
_SCAN_SECONDS = 1.0
_WORKER_CHECK_SECONDS = 10


class Awaited(NamedTuple):
    found: ObserveResponse

    @property
    def notices(self) -> Sequence[Notice]:
        return self.found.notices

    def as_json(self) -> Json:
        return {"matched": bool(self.found.events), **plain(self.found)}


def observe_session(
    connection: Connection, session: str, limit: int | None = None, cursor: str | None = None
) -> ObserveResponse:
    request = ObserveRequest(
        session=session, cursor=cursor or "", limit=limit or 0, tail=limit or _FIRST_EVENTS
    )
    notices = connection.refresh(patience=1)
    response: ObserveResponse = connection.search().Observe(request)
    response.notices.extend(notices)
    return response


def wait_for_message(
    connection: Connection, session: str, pattern: str, timeout: int, cursor: str | None = None
) -> Awaited:
    due = time.monotonic() + timeout
    request = ObserveRequest(session=session, pattern=pattern, cursor=cursor or "", limit=1)
    notices = connection.refresh(patience=1)
    response = _first_match(connection, request, due)
    response.notices.extend(notices)
    if not response.events:
        message = (
            f"Nothing matched in {count(timeout, 'second')}."
            " Wait again with this cursor, and nothing is missed."
        )
        response.notices.add(kind="timed_out", message=message)
    return Awaited(response)


def _first_match(connection: Connection, request: ObserveRequest, due: float) -> ObserveResponse:
    is_watched = connection.has_worker()
    gone = connection.caller.gone
    while True:
        response = connection.search().Observe(request)
        if response.events or time.monotonic() >= due or (gone and gone.is_set()):
            return response
        request.session, request.cursor = response.session.id, response.next_cursor
        if not response.more:
            time.sleep(_POLL_SECONDS)
            if not is_watched:
                connection.refresh([response.session.provider])


def feed_request(
    wanted: SessionFilter | None = None,
    *,
    session: str | None = None,
    kinds: Sequence[str] | None = None,
    origins: Sequence[str] | None = None,
    failed: bool = False,
    last: int = 0,
    limit: int = 0,
    cursor: str | None = None,
) -> FeedRequest:
    return FeedRequest(
        filter=wanted,
        session=session or "",
        kinds=enum_names("--kind", kinds, Kind.keys()),
        origins=enum_names("--origin", origins, Origin.keys()),
        failed=failed,
        tail=last,
        limit=limit,
        cursor=cursor or "",
    )


def feed_page(connection: Connection, request: FeedRequest) -> FeedResponse:
    return connection.search().Feed(request)


def follow_feed(
    connection: Connection, request: FeedRequest, wait: Callable[[float], bool]
) -> Iterator[FeedResponse]:
    """Yield page after page of new events, with each kind of notice only once.

    `wait` pauses for so many seconds, and returns True to end the feed.
    """
    told: set[str] = set()
    # Otherwise a backlog would pass for what is happening now.
    notices = connection.refresh(request.filter.providers)
    is_watched = connection.has_worker()
    checked = time.monotonic()
    if request.session:  # `last` or a name may come to mean another.
        request.session = find_session(connection, request.session).id
    while True:
        page = feed_page(connection, request)
        news = {one.kind: one for one in (*notices, *page.notices) if one.kind not in told}
        told.update(news)
        yield FeedResponse(items=page.items, notices=news.values())
        request.cursor = page.next_cursor
        if page.more:
            continue
        if wait(_POLL_SECONDS if is_watched else _SCAN_SECONDS):
            return
        if not is_watched:
            notices = connection.refresh(request.filter.providers)
        elif time.monotonic() > checked + _WORKER_CHECK_SECONDS:  # It may have idled out.
            is_watched = connection.has_worker()
            checked = time.monotonic()
