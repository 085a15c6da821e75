"""Models' list prices, from the data that genai-prices ships. Nothing is fetched.

That package takes longer to import than a command takes to run. So the worker copies each model's
prices into history.db when it first meets the model, and readers use the copy.
"""

import hashlib
import re
import sqlite3
from contextlib import suppress
from datetime import date, time
from typing import TYPE_CHECKING, Any

import msgspec

from threadline.system.clock import DAY

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

Rates = tuple[float, float, float, float, float]
"""Dollars for a million tokens: input, cache read, cache write, output, one-hour cache write."""
_PRICE_KEYS = (
    "input_mtok",
    "cache_read_mtok",
    "cache_write_mtok",
    "output_mtok",
    "cache_write_1h_mtok",
)
_LONGEST_NAME = 200
# A size, as in deepseek-r1:8b, a distilled model, or a gateway's free offer.
_VARIANT = re.compile(r"(?<=[-_:])(?:[\d.]+b|distill|free)(?![a-z\d])")


class Price(msgspec.Struct, array_like=True):
    """One of a model's prices. Of those that apply at a time, the last holds."""

    tiers: list[tuple[int, Rates]]
    """Each with the input that a request must exceed, smallest first."""
    since: int = 0
    hours: tuple[int, int] | None = None
    """The part of each UTC day in which it applies, in milliseconds. It may span midnight."""


def rates(
    sent: float,
    cache_read: float | None,
    cache_write: float | None,
    output: float,
    hour_cache_write: float | None,
) -> Rates:
    """A kind of token without a price of its own costs as much as the wider kind."""
    if cache_read is None:
        cache_read = sent
    if cache_write is None:
        cache_write = sent
    if hour_cache_write is None:
        hour_cache_write = cache_write
    return sent, cache_read, cache_write, output, hour_cache_write


def key_of(model: str) -> bytes:
    """A hash, so that no text of a session stays behind when the session is forgotten."""
    return hashlib.sha256(model.encode()).digest()


def stored(db: sqlite3.Connection, model: str) -> list[Price] | None:
    """None if the worker has not looked the model up. Empty if it has no price."""
    row = db.execute("SELECT prices FROM price_lists WHERE model = ?", (key_of(model),)).fetchone()
    if row:
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(row[0], type=list[Price])
    return None


def published(model: str) -> list[Price]:
    """A model's prices over time. Empty if it has none."""
    found = _find(model) if 0 < len(model) <= _LONGEST_NAME else None
    if found is None:
        return []
    if not isinstance(found.prices, list):
        prices = [Price(_tiers(found.prices))]
    else:
        prices = [_conditional(one.prices, one.constraint) for one in found.prices]
    return [price for price in prices if price.tiers]


def _find(model: str) -> "ModelInfo | None":
    from genai_prices.data_snapshot import get_snapshot

    # Claude Code marks the long context as [1m], and gateways put the maker before the name.
    name = re.sub(r"\[\w+\]$", "", model)
    attempts: list[tuple[str, str | None]] = [(name.rpartition("/")[2], None)]
    # genai-prices looks for GLM only in its maker's Chinese list, which lacks some.
    attempts.append((name.rpartition("/")[2], "zai"))
    if "/" in name:
        attempts.append(("/".join(name.split("/")[-2:]), "openrouter"))
    if re.search(r"\b(anthropic|amazon)\.", name):
        attempts.insert(0, (name.rpartition("/")[2], "aws"))
    for spelling, seller in attempts:
        with suppress(LookupError):
            found = get_snapshot().find_provider_model(spelling, None, seller, None)[1]
            if not _is_another(spelling.lower(), found):
                return found
    return None


def _is_another(name: str, found: "ModelInfo") -> bool:
    """genai-prices matches many names by their start, which a different model may share."""
    listed = found.id.lower()
    # claude-opus-4-10 is not claude-opus-4-1.
    if re.search(re.escape(listed.replace(".", "-")) + r"\d", name.replace(".", "-")):
        return True
    spellings = f"{listed} {found.match}".lower()
    return any(word not in spellings for word in _VARIANT.findall(name))


def _conditional(listed: "ModelPrice", constraint: Any) -> Price:
    price = Price(_tiers(listed))
    if hasattr(constraint, "start_date"):
        price.since = (constraint.start_date - date(1970, 1, 1)).days * DAY
    elif constraint is not None:
        price.hours = (_into_the_day(constraint.start_time), _into_the_day(constraint.end_time))
    return price


def _into_the_day(moment: time) -> int:
    offset = moment.utcoffset()
    seconds = moment.hour * 3600 + moment.minute * 60 + moment.second
    if offset:
        seconds -= int(offset.total_seconds())
    return seconds * 1000 % DAY


def _tiers(listed: "ModelPrice") -> list[tuple[int, Rates]]:
    prices = [getattr(listed, key) for key in _PRICE_KEYS]
    starts = {tier.start for price in prices for tier in getattr(price, "tiers", ())}
    tiers = []
    for start in sorted({-1, *starts}):
        sent, read, written, output, hour = (_past(price, start) for price in prices)
        if sent is None or output is None:
            return []
        tiers.append((start, rates(sent, read, written, output, hour)))
    return tiers


def _past(price: Any, start: int) -> float | None:
    """The rate for a request that is just larger than `start`."""
    if price is None:
        return None
    rate = getattr(price, "base", price)
    for tier in getattr(price, "tiers", ()):
        if tier.start <= start:
            rate = tier.price
    return float(rate)
