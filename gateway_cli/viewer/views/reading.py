"""A session's transcript, and the parts of it that the script asks for."""

from collections.abc import Sequence

from gateway_cli.operations.transcripts import find_in_session, full_page, list_stops, read_event
from gateway_cli.replies.plain_json import plain
from gateway_cli.viewer import transcript
from gateway_cli.viewer.page import Json, Visit
from threadline.errors import usage
from threadline.v1.history_pb2 import Event
from threadline.v1.reading_pb2 import StopsRequest
from threadline.v1.search_pb2 import ReadRequest, ReadResponse

_PAGE = 80
_PROMPTS = 50
_CHARACTERS = 12_000
_LONGEST_WANTED = 200_000


def session(visit: Visit) -> Json:
    """The whole page. Its cost does not grow with the session."""
    shown = events(visit, with_cost=True)
    request = StopsRequest(session=visit.session, limit=_PROMPTS)
    if shown["earlier"] is not None:
        request.around = shown["earlier"] if shown["at"] is None else shown["at"]
    return {**shown, "outline": plain(list_stops(visit.connection, request))}


def events(visit: Visit, with_cost: bool = False) -> Json:
    """A page from the start or the end, around an event, or on either side of one."""
    before, after, whole = map(visit.number, ("before", "after", "whole"))
    at = _wanted(visit)
    request = ReadRequest(
        session=visit.session, limit=_PAGE, most_characters=_CHARACTERS, with_cost=with_cost
    )
    centre = visit.number("near") if at is None else at
    if after is not None:
        request.first = after
    elif centre is not None:
        request.around, request.context = centre, _PAGE // 2 - 1
    elif before is not None:
        request.before = before
    elif visit.text("end") or visit.text("follow"):
        request.tail = _PAGE
    page = full_page(visit.connection, request)
    visit.notices |= {
        one.message: {"message": one.message} for one in page.notices if one.kind != "truncated"
    }
    own = list(page.events)
    if own and own[0].seq == after:
        del own[0]

    is_start = not own or own[0].seq == 0 or (before is not None and len(own) < _PAGE)
    is_end = not page.next_cursor and before is None
    if own and centre is not None:
        is_end = own[-1].seq == page.session.event_count - 1
    return {
        **_entries(visit, page, own, at, is_whole=whole is not None),
        "earlier": None if is_start or after is not None else own[0].seq,
        "last": own[-1].seq if own else after,
        "is_end": is_end,
    }


def entry(visit: Visit) -> Json:
    """One event with its call or result: unfolded, and whole if it was asked for so."""
    at = _wanted(visit)
    if at is None:
        raise usage("`at` is missing.", "Correct the address.")
    request = ReadRequest(session=visit.session, around=at, limit=1, most_characters=_CHARACTERS)
    page = full_page(visit.connection, request)
    return _entries(visit, page, page.events, at, is_whole=bool(visit.text("whole")))


def outline(visit: Visit) -> Json:
    """The prompts, or the failures, on one side of an event or on both."""
    request = StopsRequest(session=visit.session, limit=visit.number("limit") or _PROMPTS)
    if visit.text("failures"):
        request.sort = StopsRequest.SORT_FAILURES
    for side in ("after", "before", "around"):
        if visit.text(side):
            setattr(request, side, visit.number(side))
    return {
        "session": {"id": visit.session},
        "outline": plain(list_stops(visit.connection, request)),
    }


def found(visit: Visit) -> Json:
    return {"found": find_in_session(visit.connection, visit.session, visit.text("q"))}


def live(visit: Visit) -> Json:
    """What changes in a running session besides its events: its totals and its sub-agents."""
    request = ReadRequest(session=visit.session, tail=1, most_characters=100, with_cost=True)
    followed = full_page(visit.connection, request).session
    return {
        "session": plain(followed),
        "children": transcript.subagents(visit.connection, followed),
    }


def _wanted(visit: Visit) -> int | None:
    """The event that the address names: by its number, or as the call that started a sub-agent."""
    for name in ("whole", "at"):
        if visit.text(name):
            return visit.number(name)
    if visit.text("child"):
        request = StopsRequest(session=visit.session, child=visit.text("child"))
        for call in list_stops(visit.connection, request).stops:
            return call.seq
    return None


def _entries(
    visit: Visit, page: ReadResponse, own: Sequence[Event], at: int | None, is_whole: bool
) -> Json:
    connection, name = visit.connection, page.session.id
    shown = transcript.with_partners(connection, name, own, _CHARACTERS)
    # What was searched for may lie in any part that was cut.
    most_characters = None if is_whole or visit.text("q") else _LONGEST_WANTED
    wanted_calls = {event.tool.call_id for event in shown if event.seq == at} - {""}
    for event in shown:
        if event.truncated and (event.seq == at or event.tool.call_id in wanted_calls):
            event.CopyFrom(read_event(connection, name, event.seq, most_characters))
    children = transcript.subagents(connection, page.session)
    return {
        "session": visit.took(page.session),
        "entries": transcript.entries(shown, children),
        "unplaced": children.get("", []),
        "at": at,
    }
