"""One session: its transcript, its structure, and another beside it."""

from gateway_cli.viewer import transcript
from gateway_cli.viewer.page import Json, Visit
from threadline.v1 import search_pb2 as pb
from threadline.v1.anatomy_pb2 import CompactionsRequest, TreeRequest
from threadline.v1.provenance_pb2 import DiffRequest, FilesRequest

_PAGE = 80
_CHARACTERS, _LONGEST_WHOLE = 12_000, 2_000_000


def events(visit: Visit) -> Json:
    """A page from the start or the end, around `at`, or on either side of an event. Its cost is bounded."""
    at, before, after, whole = map(visit.number, ("at", "before", "after", "whole"))
    request = pb.ReadRequest(session=visit.session, limit=_PAGE, most_characters=_CHARACTERS, before=before)
    if whole is not None:
        request.first, request.last, request.most_characters = whole, whole, _LONGEST_WHOLE
    elif after is not None:
        request.first = after
    elif at is not None:
        request.around, request.context = at, _PAGE // 2 - 1
    elif visit.text("end"):
        request.tail = _PAGE
    search = visit.connection.search()
    page = search.Read(request)
    shown, session = list(page.events)[after is not None :], page.session
    visit.notices |= {one.message: {"message": one.message} for one in page.notices if one.kind != "truncated"}
    children = transcript.subagents(search, session)
    is_start = not shown or shown[0].seq == 0 or (before is not None and len(shown) < _PAGE)
    is_open = not shown or (at is None and whole is None)
    is_end = not page.next_cursor and before is None and (is_open or shown[-1].seq == session.event_count - 1)
    return {
        "session": visit.took(session),
        "entries": transcript.entries(shown, children),
        "unplaced": children.get("", []),
        "earlier": None if is_start or after is not None else shown[0].seq,
        "last": shown[-1].seq if shown else after,
        "is_end": is_end,
        "at": at,
        "whole": whole,
    }


def structure(visit: Visit) -> Json:
    search, session = visit.connection.search(), visit.session
    return {
        "session": visit.took(search.Outline(pb.OutlineRequest(session=session)).session),
        "tree": visit.took(search.Tree(TreeRequest(session=session, limit=200, cursor=visit.text("cursor")))),
        "tools": plain(search.Tools(pb.ToolsRequest(session=session, limit=20))),
        "seams": visit.took(search.Compactions(CompactionsRequest(session=session, limit=100)))["seams"],
    }


def changes(visit: Visit) -> Json:
    search, session = visit.connection.search(), visit.session
    return {
        "session": visit.took(search.Outline(pb.OutlineRequest(session=session)).session),
        "changed": visit.took(search.Diff(DiffRequest(session=session, limit=40, cursor=visit.text("cursor")))),
    }


def compare(visit: Visit) -> Json:
    search, sides = visit.connection.search(), []
    for name in filter(None, map(visit.text, ("a", "b"))):
        visit.session = name
        files = search.Files(FilesRequest(session=name)).files
        sides.append({**events(visit), "edited": {one.path for one in files if one.edits}})
    return {"sides": sides, "recent": visit.took(search.ListSessions(pb.ListSessionsRequest(limit=100)))["sessions"]}
