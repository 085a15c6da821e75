"""The geometry of the charts. The templates draw it as SVG, so they need no script."""

from bisect import bisect_left
from calendar import monthrange
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any, NamedTuple

from gateway_cli.viewer.renderer import used

Json = dict[str, Any]
# What a chart can show, with its key in a row's totals.
MEASURES = {
    "sessions": "session_count",
    "prompts": "prompt_count",
    "tokens": "tokens",
    "cost": "usd",
}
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


class Column(NamedTuple):
    position: int
    label: str
    """The day, or the first and last of the days that it sums."""
    values: dict[str, float]
    """By agent."""


class Columns(NamedTuple):
    columns: list[Column]
    """Only those that have a value."""
    positions: int
    unit: str
    first: date
    last: date
    peak: float
    agents: list[str]
    measure: str


def measured(totals: Json, measure: str) -> float:
    if measure == "tokens":
        return used(totals["tokens"])
    return totals[MEASURES[measure]] or 0


def columns(by_agent: Mapping[str, Sequence[Json]], measure: str) -> Columns | None:
    """A column for each day, or over a longer span each week or month, stacked by agent."""
    points = []
    for agent, days in by_agent.items():
        for one in days:
            value = measured(one["totals"], measure)
            if one["name"] and value:
                points.append((date.fromisoformat(one["name"]), agent, value))
    if not points:
        return None
    first, last = min(points)[0], max(points)[0]
    unit = _unit((last - first).days + 1)
    stacks: dict[int, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    labels = {}
    for day, agent, value in points:
        position = _number(day, unit) - _number(first, unit)
        stacks[position][agent] += value
        start, end = _bounds(day, unit)
        start, end = max(start, first), min(end, last)
        labels[position] = str(start) if start == end else f"{start} to {end}"
    return Columns(
        columns=[Column(at, labels[at], stacks[at]) for at in sorted(stacks)],
        positions=max(stacks) + 1,
        unit=unit,
        first=first,
        last=last,
        peak=max(sum(stack.values()) for stack in stacks.values()),
        agents=list(dict.fromkeys(agent for _, agent, _ in points)),
        measure=measure,
    )


def _unit(days: int) -> str:
    if days <= _MOST_COLUMNS:
        return "day"
    return "week" if days <= 7 * _MOST_COLUMNS else "month"


def _number(day: date, unit: str) -> int:
    """Days of one column have the same number, and those of the next one more."""
    if unit == "month":
        return 12 * day.year + day.month
    if unit == "week":
        return (day.toordinal() - day.weekday()) // 7
    return day.toordinal()


def _bounds(day: date, unit: str) -> tuple[date, date]:
    if unit == "month":
        return day.replace(day=1), day.replace(day=monthrange(day.year, day.month)[1])
    if unit == "week":
        monday = day - timedelta(days=day.weekday())
        return monday, monday + timedelta(days=6)
    return day, day
