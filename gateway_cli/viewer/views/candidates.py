"""The sessions that can be put on one side of a comparison."""

from gateway_cli.operations.search import search_history
from gateway_cli.operations.sessions import find_session, list_sessions
from gateway_cli.viewer.page import Json, Visit
from threadline.errors import ThreadlineError
from threadline.v1.search_pb2 import SessionFilter

_PAGE = 10


def candidates(visit: Visit) -> Json:
    """The session of that id or name, and then those that hold the text."""
    text, cursor = visit.text("q"), visit.text("cursor")
    if not text:
        listed = list_sessions(visit.connection, SessionFilter(), limit=_PAGE, cursor=cursor)
        found = visit.took(listed)
        return {"sessions": found["sessions"], "found": found}
    reply = search_history(
        visit.connection, text, SessionFilter(), limit=_PAGE, cursor=cursor, with_asking=True
    )
    found = visit.took(reply)
    sessions = [] if cursor else _named(visit, text)
    sessions += [{**hit, "id": hit["session_id"], "updated_at": hit["at"]} for hit in found["hits"]]
    return {"sessions": sessions, "found": found}


def _named(visit: Visit, text: str) -> list[Json]:
    try:
        return [visit.took(find_session(visit.connection, text))]
    except ThreadlineError as error:
        if error.kind in ("not_found", "ambiguous", "usage"):
            return []
        raise
