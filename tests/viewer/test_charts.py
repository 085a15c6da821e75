import re
from importlib.resources import files

import pytest
from playwright.sync_api import expect

from gateway_cli.viewer import charts
from gateway_cli.viewer.hues import hue
from threadline import agents
from viewer.test_viewer import visit


@pytest.mark.parametrize(
    ("days", "unit", "expected"),
    [
        (["2026-03-01", "2026-03-03"], "day", [(0, "2026-03-01", 1), (2, "2026-03-03", 1)]),
        (
            ["2026-01-07", "2026-01-11", "2026-01-12", "2026-06-02"],
            "week",
            [
                (0, "2026-01-07 to 2026-01-11", 2),
                (1, "2026-01-12 to 2026-01-18", 1),
                (21, "2026-06-01 to 2026-06-02", 1),
            ],
        ),
        (
            ["2024-02-10", "2026-03-01"],
            "month",
            [(0, "2024-02-10 to 2024-02-29", 1), (25, "2026-03-01", 1)],
        ),
    ],
)
def test_a_column_names_all_the_days_that_it_sums(days, unit, expected):
    shares = [{"name": day, "totals": {"prompt_count": 1}} for day in days]
    chart = charts.columns({"claude": shares}, "prompts")
    drawn = [(one.position, one.label, one.values["claude"]) for one in chart.columns]
    assert (chart.unit, drawn) == (unit, expected)


def test_no_two_agents_share_a_colour():
    sheet = files("gateway_cli.viewer").joinpath("static/theme.css").read_text()
    colours = dict(re.findall(r"\.(hue-\d+) \{ --hue: (#\w+)", sheet))
    names = [*agents.names(), "a-plugin", "another-plugin"]
    assert len({colours[hue(name)] for name in names}) == len(names)


def test_the_chart_draws_the_chosen_measure_in_each_agents_colour(page):
    visit(page, "/stats?measure=prompts")
    chart = page.get_by_role("img", name="Prompts in each")
    for agent in ("claude", "codex"):
        bar = chart.locator(f"rect.{hue(agent)}").first
        expect(bar).to_contain_text(re.compile(rf"{agent}: \d+ prompt"))
