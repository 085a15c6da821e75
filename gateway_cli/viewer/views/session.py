"""One session: its transcript, its structure, and another beside it."""

from itertools import pairwise

from gateway_cli.operations.provenance import session_diff, session_files
from gateway_cli.operations.sessions import find_session, list_sessions
from gateway_cli.operations.statistics import list_compactions, session_tree, tool_use
from gateway_cli.operations.transcripts import full_page, read_event
from gateway_cli.replies.plain_json import plain
from gateway_cli.viewer import transcript
from gateway_cli.viewer.page import Json, Visit
from threadline.v1 import search_pb2 as pb

_PAGE = 80
# How far from a page's edge a call may lie and still be joined to a result beyond it.
_OVERLAP = 16
_CHARACTERS = 12_000
_LONGEST_WANTED = 200_000
_LONGEST_WHOLE = 2_000_000


def events(visit: Visit) -> Json:
    """A page from the start or the end, around `at`, or on either side of an event.

    Its cost is bounded.
    """
    at, before, after, whole = map(visit.number, ("at", "before", "after", "whole"))
    request = pb.ReadRequest(session=visit.session, limit=_PAGE, most_characters=_CHARACTERS)
    if whole is not None:
        request.around, request.most_characters = whole, _LONGEST_WHOLE
    elif after is not None:
        request.first = after
    elif at is not None:
        request.around, request.context = at, _PAGE // 2 - 1
    elif before is not None:
        request.before = before
    elif visit.text("end"):
        request.tail = _PAGE
    page = full_page(visit.connection, request)
    shown = list(page.events)[after is not None :]
    session = page.session
    for event in shown:
        # What was searched for may lie in the part that was cut.
        if event.seq == at and event.truncated:
            event.CopyFrom(read_event(visit.connection, session.id, event.seq, _LONGEST_WANTED))
    visit.notices |= {
        one.message: {"message": one.message} for one in page.notices if one.kind != "truncated"
    }
    children = transcript.subagents(visit.connection, session)
    entries = transcript.entries(shown, children)
    is_start = not shown or shown[0].seq == 0 or (before is not None and len(shown) < _PAGE)
    is_open = not shown or (at is None and whole is None)
    is_end = (
        not page.next_cursor
        and before is None
        and (is_open or shown[-1].seq == session.event_count - 1)
    )
    # The next pages overlap this one where a call and its result are apart. The script joins them.
    seqs = [one.seq for one in page.events]
    calls = {one["seq"] for one in entries if one["kind"] == "tool_call" and "result" not in one}
    results = {one["seq"] for one in entries if one["kind"] == "tool_result"}
    unanswered = [
        previous for previous, seq in pairwise(seqs) if seq in calls and seq in seqs[-_OVERLAP:]
    ]
    uncalled = [
        following for seq, following in pairwise(seqs) if seq in results and seq in seqs[:_OVERLAP]
    ]
    return {
        "session": visit.took(session),
        "entries": entries,
        "unplaced": children.get("", []),
        "earlier": None if is_start or after is not None else [seqs[0], *uncalled][-1],
        "last": [*unanswered, *seqs[-1:], after][0],
        "is_end": is_end,
        "at": at,
        "whole": whole,
    }


def structure(visit: Visit) -> Json:
    connection = visit.connection
    return {
        "session": visit.took(find_session(connection, visit.session)),
        "tree": visit.took(session_tree(connection, visit.session, 200, visit.text("cursor"))),
        "tools": plain(tool_use(connection, visit.session, limit=20)),
        "compactions": visit.took(list_compactions(connection, visit.session, 100))["compactions"],
    }


def changes(visit: Visit) -> Json:
    session = find_session(visit.connection, visit.session)
    changed = session_diff(visit.connection, visit.session, limit=40, cursor=visit.text("cursor"))
    return {"session": visit.took(session), "changed": visit.took(changed)}


def compare(visit: Visit) -> Json:
    sides = {}
    for side in filter(visit.text, ("a", "b")):
        visit.session = visit.text(side)
        files = session_files(visit.connection, visit.session).files
        sides[side] = {**events(visit), "edited": {one.path for one in files if one.edit_count}}
    return {
        "sides": sides,
        "recent": visit.took(list_sessions(visit.connection, pb.SessionFilter(), limit=100))[
            "sessions"
        ],
    }
