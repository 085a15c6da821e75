"""The table of `cost`."""

import sys

from gateway_cli.replies import labels
from gateway_cli.replies.cost_labels import cost_of, dollars, quota_lines, rounded
from gateway_cli.replies.plain_json import plain
from gateway_cli.terminal import blocks, layout
from gateway_cli.terminal.output import note, say
from threadline.text import one_line
from threadline.v1 import cost_pb2 as pb
from threadline.v1.history_pb2 import Tokens

_WIDEST_KEY = 36
_TOKEN_TITLES = ["input", "cache read", "cache write", "output"]


def print_cost(response: pb.CostResponse) -> None:
    if response.rows:
        _print_table(response)
        say()
        blocks.prose((response.basis, "dim"), indent=0)
    else:
        note("No tokens were recorded. Widen any filters, or see `threadline sources`.")
    if response.unpriced:
        models = ", ".join(
            f"{one_line(one.model, 60) or 'an unknown model'} ({_all(one.tokens)} tokens)"
            for one in response.unpriced
        )
        advice = 'A + marks a cost that lacks them. `[prices."MODEL"]` in config.toml sets a price.'
        blocks.prose(("Unpriced: ", "yellow"), f"{models}. {advice}", indent=2)
    for line in quota_lines(response.quotas):
        blocks.prose(line, indent=2)


def _print_table(response: pb.CostResponse) -> None:
    headings = plain(pb.CostResponse(by=response.by))["by"]
    total = dollars(response.total_usd) if response.HasField("total_usd") else "unpriced"
    if response.unpriced and response.HasField("total_usd"):
        total += "+"
    names = [headings, *(_names(response, row) for row in response.rows)]
    names.append(["Total", ""][: len(headings)])
    costs = ["cost", *map(cost_of, response.rows), total]
    tokens = [*(row.tokens for row in response.rows), response.tokens]
    figures = [_TOKEN_TITLES, *([*map(rounded, plain(one).values())] for one in tokens)]
    # A session's title needs the room, and a narrow terminal has none.
    room = layout.columns(sys.stdout) or sys.maxsize
    needed = sum(_widths(names)) + sum(_widths(figures)) + max(map(len, costs)) + 14
    if pb.GROUPING_SESSION in response.by or needed > room:
        figures = [["tokens"], *([_all(one)] for one in tokens)]
    # The digits line up whether or not a plus follows.
    figures = [
        [cost if cost.endswith("+") else f"{cost} ", *rest]
        for cost, rest in zip(costs, figures, strict=True)
    ]
    titles = ["", *(row.title for row in response.rows), ""]
    styles = ["dim", *[""] * len(response.rows), "bold"]
    name_widths, figure_widths = _widths(names), _widths(figures)
    for keys, numbers, title, style in zip(names, figures, titles, styles, strict=True):
        cells = [
            key + " " * (width - layout.width(key))
            for key, width in zip(keys, name_widths, strict=True)
        ]
        line = "  ".join([*cells, *map(str.rjust, numbers, figure_widths)])
        if title:
            line += "  " + layout.fit(title, max(room - layout.width(line) - 2, 1))
        say((line, style))


def _names(response: pb.CostResponse, row: pb.CostRow) -> list[str]:
    names = []
    for grouping, key in zip(response.by, row.keys, strict=True):
        name = row.short_id if grouping == pb.GROUPING_SESSION else one_line(labels.tilde(key))
        if len(name) > _WIDEST_KEY and grouping != pb.GROUPING_SESSION:
            name = "…" + name[1 - _WIDEST_KEY :]
        names.append(name or "unknown")
    return names


def _widths(rows: list[list[str]]) -> list[int]:
    return [max(map(layout.width, column)) for column in zip(*rows, strict=True)]


def _all(tokens: Tokens) -> str:
    return rounded(sum(plain(tokens).values()))
