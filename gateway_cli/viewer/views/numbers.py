"""Sessions, prompts, tokens and cost, by agent, model, repository and day."""

from collections.abc import Iterable

from gateway_cli.operations.costs import total_cost
from gateway_cli.operations.statistics import tool_use, total_usage
from gateway_cli.replies import cost_labels
from gateway_cli.replies.plain_json import plain, plain_list
from gateway_cli.viewer import charts
from gateway_cli.viewer.page import Json, Visit
from gateway_cli.viewer.views.search import choices
from threadline.errors import usage
from threadline.v1.cost_pb2 import CostResponse
from threadline.v1.search_pb2 import SessionFilter

# The most that the search service gives. Past them, its notice says what is left out.
ROWS, _TOOLS = 2000, 300
_DEAREST_SESSIONS = 10


def stats(visit: Visit) -> Json:
    measure = visit.text("measure", "tokens")
    if measure not in charts.MEASURES:
        raise usage(
            f"`measure` has no value {measure!r}.", f"Choose from: {', '.join(charts.MEASURES)}."
        )
    wanted = visit.wanted()
    cost = total_cost(visit.connection, wanted, ["session"], _DEAREST_SESSIONS)
    # That only the dearest sessions are listed goes without saying.
    visit.took(CostResponse(notices=[one for one in cost.notices if one.kind != "truncated"]))
    return {
        **figures(visit, wanted, measure),
        **choices(visit),
        "dearest": plain_list(row for row in cost.rows if row.usd),
        "quotas": cost_labels.quota_lines(cost.quotas),
    }


def figures(visit: Visit, wanted: SessionFilter, measure: str = "tokens") -> Json:
    stats = visit.took(total_usage(visit.connection, wanted, ROWS))
    for group in ("agents", "models", "repos", "days"):
        for share in stats[group]:
            share["value"] = charts.measured(share["totals"], measure)
    tools = tool_use(visit.connection, wanted=wanted, limit=_TOOLS).tools
    return {
        "stats": stats,
        "measure": measure,
        "columns": over_time(visit, wanted, [one["name"] for one in stats["agents"]], measure),
        "tools": plain_list(tools),
        "list_price": cost_labels.LIST_PRICE,
    }


def over_time(
    visit: Visit, wanted: SessionFilter, agents: Iterable[str], measure: str = "prompts"
) -> charts.Columns | None:
    by_agent = {}
    for agent in agents:
        narrowed = SessionFilter()
        narrowed.CopyFrom(wanted)
        narrowed.providers[:] = [agent]
        by_agent[agent] = plain(total_usage(visit.connection, narrowed, ROWS))["days"]
    return charts.columns(by_agent, measure)
