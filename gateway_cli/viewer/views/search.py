"""Search, and the latest sessions."""

from gateway_cli.viewer.page import Json, Visit
from threadline.v1 import history_pb2
from threadline.v1 import search_pb2 as pb

_PAGE = 25
_WHERE = {
    "typed": {"origins": [history_pb2.ORIGIN_HUMAN]},
    "said": {"kinds": [history_pb2.KIND_USER, history_pb2.KIND_ASSISTANT]},
    "tools": {"kinds": [history_pb2.KIND_TOOL_CALL, history_pb2.KIND_TOOL_RESULT]},
    "failed": {"failed": True},
}


def search(visit: Visit) -> Json:
    return {**results(visit), **choices(visit)}


def results(visit: Visit) -> Json:
    stub, text, cursor = visit.connection.search(), visit.text("q"), visit.text("cursor")
    if not (text or visit.text("in") in _WHERE):
        request = pb.ListSessionsRequest(filter=visit.wanted(), limit=_PAGE, cursor=cursor)
        return {"found": visit.took(stub.ListSessions(request))}
    asked = pb.SearchRequest(
        query=text, filter=visit.wanted(), limit=_PAGE, cursor=cursor, session=visit.session
    )
    asked.MergeFrom(
        pb.SearchRequest(exact=bool(visit.text("exact")), **_WHERE.get(visit.text("in"), {}))  # type: ignore[arg-type]
    )
    return {"found": visit.took(stub.Search(asked))}


def choices(visit: Visit) -> Json:
    """What the filters offer."""
    stats = visit.connection.search().Stats(pb.StatsRequest(limit=200))
    return {
        "agents": [one.name for one in stats.agents],
        "repos": sorted(one.name for one in stats.repos if one.name),
    }
