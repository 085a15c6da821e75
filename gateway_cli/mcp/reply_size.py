"""Measures a reply as a model gets it, and cuts it to the room that it has.

Its text is already masked, so a cut exposes nothing.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from gateway_cli.replies import plain_json
from gateway_cli.replies.plain_json import Json
from threadline import tokens

MOST_BYTES = 30_000
# Codex puts two lines about its script before the result.
_HEADING = "Script completed\nWall time 100.0 seconds\nOutput:\n"
_NEXT_PAGE = "To go on, call again with the same arguments and next_cursor as `cursor`."
_SHORTEST_CUT = 200
_KEPT_WHOLE = ("next_cursor", "notices")


class Room(NamedTuple):
    most_bytes: int = MOST_BYTES
    most_tokens: int | None = None

    def holds(self, reply: Json) -> bool:
        sent = as_sent(reply)
        if len(sent) > self.most_bytes:
            return False
        return self.most_tokens is None or tokens.estimate(sent.decode()) <= self.most_tokens


@dataclass
class Excerpt:
    """A text that is shown as far as there is room."""

    text: str
    weight: int = 1
    """Its share of the room, beside the reply's other excerpts."""
    focus: int = 0
    """The place that must stay in view."""

    def cut(self, width: int) -> str:
        start = 0
        if _length_within(self.text, width * self.weight) < len(self.text):
            before = self.text[: self.focus][::-1]
            start = self.focus - _length_within(before, width * self.weight // 4)
        end = start + _length_within(self.text[start:], width * self.weight)
        return f"{'…' if start else ''}{self.text[start:end]}{'…' if end < len(self.text) else ''}"


@dataclass
class Part:
    """An event's text from `start` on. When it is cut, `next_offset` says where the rest begins."""

    text: str
    weight: int
    start: int

    def fields(self, width: int) -> Json:
        end = self.start + _length_within(self.text[self.start :], width * self.weight)
        if end >= len(self.text):
            return {"text": self.text[self.start :]}
        return {"text": self.text[self.start : end], "next_offset": end, "length": len(self.text)}


def dump(reply: Any) -> bytes:
    """JSON without spaces, which would cost the agent tokens."""
    try:
        return msgspec.json.encode(reply)
    except UnicodeEncodeError:  # A lone surrogate.
        return plain_json.dump(reply)


def texts(reply: Json) -> list[str]:
    """The content of a tool's result."""
    if reply.get("next_cursor"):
        return [dump(reply).decode(), _NEXT_PAGE]
    return [dump(reply).decode()]


def as_sent(reply: Json) -> bytes:
    """The reply as Codex sends it to its model: the whole result, with the text escaped again.

    Claude Code sends only the text, so what fits here fits there.
    """
    content = [{"type": "text", "text": text} for text in texts(reply)]
    return dump(_HEADING) + dump({"content": content, "isError": False})


def at_width(value: Any, width: int) -> Any:
    """Cut each excerpt and part to `width` bytes for each unit of its weight."""
    if isinstance(value, Excerpt):
        return value.cut(width)
    if isinstance(value, list):
        return [at_width(item, width) for item in value]
    if not isinstance(value, dict):
        return value
    shown: Json = {}
    for key, item in value.items():
        if isinstance(item, Part):
            shown.update(item.fields(width))
        else:
            shown[key] = at_width(item, width)
    return shown


def largest(least: int, most: int, passes: Callable[[int], bool]) -> int:
    """The largest number that passes, or `least` when none above it does."""
    if passes(most):
        return most
    return least + bisect_left(range(least + 1, most), True, key=lambda number: not passes(number))


def _length_within(text: str, size: int) -> int:
    """How many of its first characters take at most `size` bytes, and never less than one."""
    start = text[:size].encode("utf-8", "replace")[:size].decode("utf-8", "ignore")
    # Twice escaped, a quote takes four bytes and a control character seven.
    while len(start) > 1 and (sent := len(dump(dump(start).decode())) - 6) > size:
        start = start[: max(len(start) * size // sent, 1)]
    return len(start or text[:1])


def shortened(value: Any, most: int) -> Any:
    """Cut every long text to its first `most` characters."""
    if isinstance(value, list):
        return [shortened(item, most) for item in value]
    if isinstance(value, dict):
        return {
            key: item if key in _KEPT_WHOLE else shortened(item, most)
            for key, item in value.items()
        }
    if isinstance(value, str) and len(value) > most:
        return f"{value[:most]}[… {len(value) - most:,} more characters]"
    return value


def forced_to_fit(reply: Json, room: Room) -> Json:
    """The last resort: cuts any text, and then any list."""
    most = largest(_SHORTEST_CUT, MOST_BYTES, lambda most: room.holds(shortened(reply, most)))
    short: Json = shortened(reply, most)
    while not room.holds(short):
        shrinkable = [
            one for one in _collections(short) if len(one) > 1 and one is not short.get("notices")
        ]
        if not shrinkable:
            break
        longest = max(shrinkable, key=len)
        for key in list(longest)[len(longest) * 3 // 4 :]:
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
