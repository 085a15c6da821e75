"""Lists and reads sessions."""

import re
from collections.abc import Iterator

from gateway_cli.services.connection import Connection
from threadline.config import delivery_status
from threadline.errors import usage
from threadline.v1.history_pb2 import Session
from threadline.v1.search_pb2 import (
    ListSessionsRequest,
    ListSessionsResponse,
    OutlineRequest,
    ReadCallRequest,
    ReadCallResponse,
    ReadRequest,
    ReadResponse,
    SessionFilter,
    TimelineRequest,
    TimelineResponse,
)


def list_sessions(
    connection: Connection,
    wanted: SessionFilter,
    *,
    subagents: bool = False,
    missing: bool = False,
    limit: int | None = None,
    cursor: str | None = None,
    raw: bool = False,
) -> ListSessionsResponse:
    request = ListSessionsRequest(
        filter=wanted,
        subagents=subagents,
        missing=missing,
        limit=limit or 0,
        cursor=cursor or "",
        raw=raw,
        with_cost=True,
    )
    response: ListSessionsResponse = connection.search().ListSessions(request)
    response.notices.extend(delivery_status.notices(connection.data, connection.remote))
    return response


def latest_sessions(
    connection: Connection, wanted: SessionFilter, limit: int, raw: bool
) -> ListSessionsResponse:
    """A listing for a file that others may read, so without this machine's delivery notices."""
    return connection.search().ListSessions(
        ListSessionsRequest(filter=wanted, limit=limit, raw=raw)
    )


def every_session(connection: Connection, request: ListSessionsRequest) -> Iterator[Session]:
    """The sessions of every page of a listing."""
    search = connection.search()
    request.limit = 2000
    while True:
        page = search.ListSessions(request)
        yield from page.sessions
        if not page.next_cursor:
            return
        request.cursor = page.next_cursor


def completions(connection: Connection, start: str) -> list[tuple[str, str]]:
    """The ids and names that begin with `start`, among the latest sessions, with their titles."""
    latest = connection.search().ListSessions(ListSessionsRequest(limit=200)).sessions
    names = [
        (one.native_id if one.native_id.startswith(start) else one.id, one.title) for one in latest
    ]
    names += [(one.name, one.title) for one in latest if one.name]
    return [(name, title) for name, title in names if name.startswith(start)]


def event_named(session: str, around: int | None) -> tuple[str, int | None]:
    """Split ID#SEQ, as a brain names its source, into a session and the event to read around."""
    if around is None and (event := re.fullmatch(r"(.*\S)#(\d{1,9})", session)):
        return event[1], int(event[2])
    return session, around


def read_session(
    connection: Connection,
    session: str,
    *,
    span: str | None = None,
    around: int | None = None,
    neighbours: int = 3,
    last: int | None = None,
    pre_compaction: bool = False,
    compaction: int | None = None,
    conversation: bool = False,
    offset: int = 0,
    full: bool = False,
    limit: int | None = None,
    cursor: str | None = None,
    raw: bool = False,
) -> ReadResponse:
    if compaction and not pre_compaction:
        raise usage(
            f"{compaction} would be a compaction's number.",
            f"Write --pre-compaction {compaction}, or --around {compaction}.",
        )
    session, around = event_named(session, around)
    first, final = _range(span)
    request = ReadRequest(
        session=session,
        first=first,
        last=final,
        around=around,
        context=neighbours,
        tail=last or 0,
        before_compaction=compaction or 0 if pre_compaction else None,
        conversation=conversation,
        full=full,
        offset=offset,
        limit=limit or 0,
        cursor=cursor or "",
        raw=raw,
        with_cost=True,
    )
    return connection.search().Read(request)


def find_session(connection: Connection, session: str) -> Session:
    return connection.search().Outline(OutlineRequest(session=session)).session


def read_call(
    connection: Connection, session: str, call_id: str, raw: bool = False
) -> ReadCallResponse:
    return connection.search().ReadCall(ReadCallRequest(session=session, call_id=call_id, raw=raw))


def repo_timeline(
    connection: Connection,
    wanted: SessionFilter,
    limit: int | None = None,
    cursor: str | None = None,
) -> TimelineResponse:
    return connection.search().Timeline(
        TimelineRequest(filter=wanted, limit=limit or 0, cursor=cursor or "")
    )


def _range(typed: str | None) -> tuple[int | None, int | None]:
    if typed is None:
        return None, None
    if not (match := re.fullmatch(r"(\d{1,9})|(\d{1,9})?\.\.(\d{1,9})?", typed.strip())):
        raise usage(f"--range cannot read {typed!r}.", "Write 10..40, 10.. or ..40.")
    first, last = match[1] or match[2], match[1] or match[3]
    return int(first) if first else None, int(last) if last else None
