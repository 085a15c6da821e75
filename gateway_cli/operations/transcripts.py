"""Reads a transcript in pages, for the viewer and for shared files."""

from collections.abc import Iterator, Sequence

from gateway_cli.services.connection import Connection
from threadline.v1.history_pb2 import RELATION_SUBAGENT, Event, Session
from threadline.v1.reading_pb2 import FindRequest, FindResponse, StopsRequest, StopsResponse
from threadline.v1.search_pb2 import ListSessionsRequest, ReadRequest, ReadResponse

_MOST_SUBAGENTS = 500


def full_page(connection: Connection, request: ReadRequest) -> ReadResponse:
    """Read up to the request's limit. The service ends a page of large events early."""
    search, size = connection.search(), request.limit
    page: ReadResponse = search.Read(request)
    while page.next_cursor and len(page.events) < size:
        request.cursor = page.next_cursor
        request.limit = size - len(page.events)
        more = search.Read(request)
        page.events.extend(more.events)
        page.next_cursor = more.next_cursor
    return page


def every_page(connection: Connection, request: ReadRequest) -> Iterator[ReadResponse]:
    """The pages of a session, each read only when it is asked for."""
    search = connection.search()
    while True:
        page = search.Read(request)
        yield page
        if not page.next_cursor:
            return
        request.session, request.cursor = page.session.id, page.next_cursor


def read_event(
    connection: Connection, session: str, seq: int, most_characters: int | None
) -> Event:
    """One event. Without `most_characters`, all of it."""
    request = ReadRequest(
        session=session, around=seq, most_characters=most_characters or 0, full=not most_characters
    )
    return connection.search().Read(request).events[0]


def read_partners(
    connection: Connection, session: str, seqs: Sequence[int], most_characters: int
) -> list[Event]:
    """The result of each of these calls, and the call of each of these results."""
    if not seqs:
        return []
    request = ReadRequest(session=session, partners_of=seqs, most_characters=most_characters)
    return list(connection.search().Read(request).events)


def list_stops(connection: Connection, request: StopsRequest) -> StopsResponse:
    return connection.search().Stops(request)


def find_in_session(connection: Connection, session: str, text: str) -> FindResponse:
    return connection.search().Find(FindRequest(session=session, query=text))


def list_subagents(connection: Connection, session: Session) -> list[Session]:
    """A session's sub-agents, oldest first."""
    if not session.subagent_count:
        return []
    request = ListSessionsRequest(parent=session.id, subagents=True, limit=_MOST_SUBAGENTS)
    children = connection.search().ListSessions(request).sessions
    return [child for child in reversed(children) if child.relation == RELATION_SUBAGENT]
