"""The geometry of the charts. The templates draw it as SVG, so they need no script."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any, NamedTuple

from gateway_cli.viewer.renderer import used

Json = dict[str, Any]
_WEEKS = 53
_MOST_COLUMNS = 90


class Cell(NamedTuple):
    column: int
    row: int
    day: date
    value: int
    level: int


def heatmap(days: Sequence[Json], today: date) -> list[Cell]:
    """A year, in columns of weeks.

    Levels are quartiles of the active days, so one huge day fades no other.
    """
    values = {
        one["name"]: (one["totals"]["prompt_count"] or 0) + one["totals"]["tool_calls"]
        for one in days
    }
    first = today - timedelta(days=today.weekday(), weeks=_WEEKS - 1)
    year = [first + timedelta(days=number) for number in range((today - first).days + 1)]
    active = sorted(value for day in year if (value := values.get(day.isoformat())))
    cells = []
    for number, day in enumerate(year):
        value = values.get(day.isoformat(), 0)
        level = 1 + 4 * bisect_left(active, value) // len(active) if value else 0
        cells.append(
            Cell(number // 7, number % 7, day, value, 4 if value and value == active[-1] else level)
        )
    return cells


def columns(by_agent: Mapping[str, Sequence[Json]], measure: str) -> Json:
    """The columns of a chart.

    They are stacked by agent, by day or, over a longer span, by several days.
    """
    points = [
        (
            date.fromisoformat(one["name"]),
            agent,
            used(one["totals"]["tokens"])
            if measure == "tokens"
            else one["totals"]["prompt_count"] or 0,
        )
        for agent, days in by_agent.items()
        for one in days
        if one["name"]
    ]
    if not any(value for _, _, value in points):
        return {}
    last = max(day for day, _, _ in points)
    span = max((last - min(day for day, _, _ in points)).days + 1, 14)
    step = 1 if span <= _MOST_COLUMNS else 7 * -(-span // (7 * _MOST_COLUMNS))
    total = -(-span // step)
    stacks: list[dict[str, int]] = [{} for _ in range(total)]
    for day, agent, value in points:
        stack = stacks[total - 1 - (last - day).days // step]
        stack[agent] = stack.get(agent, 0) + value
    starts = [last - timedelta(days=(total - number) * step - 1) for number in range(total)]
    peak = max(sum(stack.values()) for stack in stacks)
    return {
        "stacks": list(zip(starts, stacks, strict=True)),
        "peak": peak,
        "step": step,
        "last": last,
        "agents": list(by_agent),
        "measure": measure,
    }
