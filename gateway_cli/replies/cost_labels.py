"""Dollars, tokens and quotas in words, for every front end."""

from collections.abc import Iterable
from itertools import groupby
from typing import TYPE_CHECKING, Any

from gateway_cli.replies import labels
from threadline.text import one_line

if TYPE_CHECKING:
    from threadline.v1.cost_pb2 import Quota

LIST_PRICE = "Costs are the API's list price, not a subscription's bill."


def dollars(usd: float) -> str:
    return "<$0.01" if 0 < usd < 0.005 else f"${usd:,.2f}"


def cost_of(spender: Any) -> str:
    """For a message with `usd` and `unpriced_tokens`."""
    return cost(spender.usd if spender.HasField("usd") else None, spender.unpriced_tokens)


def cost(usd: float | None, unpriced_tokens: int) -> str:
    """A plus marks a cost that lacks some tokens."""
    if usd is None:
        return "unpriced" if unpriced_tokens else ""
    return dollars(usd) + ("+" if unpriced_tokens else "")


def rounded(number: int) -> str:
    for size, unit in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if number >= max(size, 10_000):
            return f"{number / size:.1f}{unit}"
    return f"{number:,}"


def quota_lines(quotas: Iterable["Quota"]) -> list[str]:
    """One line for each allowance."""
    lines = []
    for (provider, name), group in groupby(quotas, lambda one: (one.provider, one.name)):
        windows = list(group)
        whose = provider if name == provider else f"{provider} {name}"
        used = "; ".join(map(_window, windows))
        lines.append(one_line(f"{whose} quota at {labels.when(windows[0].seen_at)}: {used}"))
    return lines


def _window(quota: "Quota") -> str:
    text = f"{quota.used_percent:.0f}% of {_span(quota.window_minutes)}"
    if not quota.HasField("resets_at"):
        return text
    verb = "was reset" if quota.has_reset else "resets"
    return f"{text}, {verb} {labels.when(quota.resets_at, '%b %d %H:%M')}"


def _span(minutes: int) -> str:
    if not minutes:
        return "the limit"
    if minutes < 60:
        return f"{minutes}m"
    # Some versions of Codex give five hours as 299 minutes.
    hours = round(minutes / 60)
    return f"{hours}h" if hours % 24 else f"{hours // 24}d"
