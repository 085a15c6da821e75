"""Keeps a reply small enough for an agent's context.

Its text is already masked, so a cut exposes nothing.
"""

from collections.abc import Iterator
from typing import Any

import msgspec

from gateway_cli.replies import plain_json

MOST_BYTES = 30_000
# In a page of several items, no text is longer.
PAGE_CHARACTERS = 2000
_SHORTEST_CUT = 200
# Room for the notice of a cut, and the hint on paging.
_NOTICE_BYTES = 600
_KEPT_WHOLE = ("next_cursor", "notices")


def dump(reply: Any) -> bytes:
    """JSON without spaces, which would cost the agent tokens."""
    try:
        return msgspec.json.encode(reply)
    except UnicodeEncodeError:  # A lone surrogate.
        return plain_json.dump(reply)


def fits(reply: Any) -> bool:
    return len(dump(reply)) <= MOST_BYTES - _NOTICE_BYTES


def shortened(value: Any, most: int) -> Any:
    """Cut long texts. They keep their starts, so that `offset` reads on from there."""
    if isinstance(value, list):
        return [shortened(item, most) for item in value]
    if isinstance(value, dict):
        short = {
            key: item if key in _KEPT_WHOLE else shortened(item, most)
            for key, item in value.items()
        }
        return {**short, "truncated": True} if "truncated" in value and short != value else short
    if isinstance(value, str) and len(value) > most:
        return f"{value[:most]}[… {len(value) - most:,} more characters after the first {most}]"
    return value


def forced_to_fit(reply: dict[str, Any]) -> dict[str, Any]:
    """Cuts texts, and then lists."""
    most, short = MOST_BYTES, reply
    while not fits(short) and most > _SHORTEST_CUT:
        most = most * 3 // 4
        short = shortened(reply, most)
    while not fits(short) and (shrinkable := [one for one in _collections(short) if len(one) > 1]):
        longest = max(shrinkable, key=len)
        for key in list(longest)[len(longest) // 2 :]:
            longest.pop(key if isinstance(longest, dict) else -1)
    return short


def _collections(value: Any) -> Iterator[Any]:
    """The parts that may lose entries: lists, and objects too wide to be one of our own."""
    if isinstance(value, list) or (isinstance(value, dict) and len(value) > 40):
        yield value
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _collections(item)
