"""Search, and the latest sessions."""

from gateway_cli.operations.search import search_history
from gateway_cli.operations.sessions import list_sessions
from gateway_cli.operations.statistics import total_usage
from gateway_cli.viewer.page import Json, Visit

_PAGE = 25
_WHERE: dict[str, Json] = {
    "typed": {"origins": ["human"]},
    "said": {"kinds": ["user", "assistant"]},
    "tools": {"kinds": ["tool_call", "tool_result"]},
    "failed": {"failed": True},
}


def search(visit: Visit) -> Json:
    return {**results(visit), **choices(visit)}


def results(visit: Visit) -> Json:
    text = visit.text("q")
    cursor = visit.text("cursor")
    if not (text or visit.text("in") in _WHERE):
        listed = list_sessions(visit.connection, visit.wanted(), limit=_PAGE, cursor=cursor)
        return {"found": visit.took(listed)}
    found = search_history(
        visit.connection,
        text,
        visit.wanted(),
        exact=bool(visit.text("exact")),
        session=visit.session,
        limit=_PAGE,
        cursor=cursor,
        with_asking=True,
        **_WHERE.get(visit.text("in"), {}),
    )
    return {"found": visit.took(found)}


def choices(visit: Visit) -> Json:
    """What the filters offer."""
    stats = total_usage(visit.connection, limit=2000)
    return {
        "agents": [one.name for one in stats.agents],
        "repos": sorted(one.name for one in stats.repos if one.name),
    }
