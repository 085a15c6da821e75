"""Turns tokens into dollars."""

import re
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from threadline.config.settings import OwnPrice
from threadline.store import price_lists
from threadline.store.price_lists import Price, Rates
from threadline.system.clock import DAY
from threadline.v1.history_pb2 import Tokens


@dataclass(slots=True)
class Spent:
    """A sum of tokens and their cost."""

    tokens: list[int] = field(default_factory=lambda: [0, 0, 0, 0])
    usd: float | None = None
    """None until a token with a price is added."""
    unpriced_tokens: int = 0

    def add(self, charge: sqlite3.Row, usd: float | None) -> None:
        counts = charge["input"], charge["cache_read"], charge["cache_write"], charge["output"]
        for position, number in enumerate(counts):
            self.tokens[position] += number
        if usd is None:
            self.unpriced_tokens += sum(counts)
        else:
            self.usd = (self.usd or 0) + usd

    def __add__(self, other: "Spent") -> "Spent":
        priced = [usd for usd in (self.usd, other.usd) if usd is not None]
        return Spent(
            [mine + theirs for mine, theirs in zip(self.tokens, other.tokens, strict=True)],
            sum(priced) if priced else None,
            self.unpriced_tokens + other.unpriced_tokens,
        )

    def as_tokens(self) -> Tokens:
        sent, read, written, output = self.tokens
        return Tokens(input=sent, cache_read=read, cache_write=written, output=output)

    def fill(self, message: Any) -> None:
        """Set a message's `usd` and `unpriced_tokens`."""
        if self.usd is not None:
            message.usd = round(self.usd, 6)
        message.unpriced_tokens = self.unpriced_tokens


class Prices:
    """The person's own price for a model, or else its list price, or else what the agent said."""

    def __init__(self, db: sqlite3.Connection, own: Sequence[OwnPrice]) -> None:
        self._db = db
        self._own = {_folded(one.model): one for one in own}
        self._known: dict[str, list[Price]] = {}

    def usd(self, charge: sqlite3.Row, at: int) -> float | None:
        """The cost of requests of one model and size, or None if it is unknown."""
        prices = self._of(charge["model"])
        if not prices:
            return charge["micro_usd"] / 1e6 if charge["is_recorded"] else None
        sent, read, written, output, hour = _rates_at(prices, at, charge["size"])
        for_an_hour = charge["hour_cache_write"]
        millionths: float = (
            charge["input"] * sent
            + charge["cache_read"] * read
            + (charge["cache_write"] - for_an_hour) * written
            + for_an_hour * hour
            + charge["output"] * output
        )
        return millionths / 1e6

    def changes(self, model: str, start: int, end: int) -> list[int]:
        """The times strictly inside a period at which a model's price may change."""
        times = set()
        for price in self._of(model):
            times.add(price.since)
            if price.hours:
                for midnight in range(start - start % DAY, end, DAY):
                    times.update(midnight + offset for offset in price.hours)
        return sorted(at for at in times if start < at < end)

    def _of(self, model: str) -> list[Price]:
        if model not in self._known:
            self._known[model] = self._look_up(model)
        return self._known[model]

    def _look_up(self, model: str) -> list[Price]:
        for name in _names_of(model):
            if name not in self._own:
                continue
            own = self._own[name]
            rates = price_lists.rates(
                own.input, own.cache_read, own.cache_write, own.output, own.hour_cache_write
            )
            return [Price([(-1, rates)])]
        copied = price_lists.stored(self._db, model)
        return price_lists.published(model) if copied is None else copied


def _folded(model: str) -> str:
    """Agents write one model as claude-opus-4.7 and as claude-opus-4-7."""
    return model.casefold().replace(".", "-")


def _names_of(model: str) -> list[str]:
    """The names under which a person may have priced a model, the most exact first."""
    whole = _folded(model)
    unmarked = re.sub(r"\[\w+\]$", "", whole)
    undated = re.sub(r"[-@]20\d\d-?\d\d-?\d\d$", "", unmarked)
    names = [whole, unmarked, undated]
    return names + [name.rpartition("/")[2] for name in names]


def _rates_at(prices: list[Price], at: int, size: int) -> Rates:
    chosen = prices[0]
    for price in prices[1:]:
        if _applies(price, at):
            chosen = price
    rates = chosen.tiers[0][1]
    for start, higher in chosen.tiers[1:]:
        if size > start:
            rates = higher
    return rates


def _applies(price: Price, at: int) -> bool:
    if not price.hours:
        return at >= price.since
    start, end = price.hours
    return (at - start) % DAY < (end - start) % DAY
