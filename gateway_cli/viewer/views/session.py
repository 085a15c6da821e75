"""One session: its structure, its changes, and another beside it."""

from gateway_cli.operations.provenance import session_diff, session_files
from gateway_cli.operations.sessions import find_session, list_sessions
from gateway_cli.operations.statistics import list_compactions, session_tree, tool_use
from gateway_cli.replies.plain_json import plain
from gateway_cli.viewer.page import Json, Visit
from gateway_cli.viewer.views.reading import events
from threadline.v1 import search_pb2 as pb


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
