"""Prints. Results go to stdout; notices, progress and errors to stderr.

Every text is cleaned on its way out, and none is read as markup.
"""

import json
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TextIO

from gateway_cli.terminal import layout
from gateway_cli.terminal.layout import Part as Part
from threadline.errors import ThreadlineError
from threadline.text import clean

if TYPE_CHECKING:
    from google.protobuf.descriptor import Descriptor, FieldDescriptor
    from google.protobuf.message import Message

    from threadline.v1.history_pb2 import Notice

_STYLES = {
    "bold": 1,
    "dim": 2,
    "red": 31,
    "green": 32,
    "yellow": 33,
    "blue": 34,
    "magenta": 35,
    "cyan": 36,
}
captured: ContextVar[list[Any] | None] = ContextVar("captured", default=None)
"""While the MCP shim runs a command, its JSON goes here and nothing is printed."""


def say(*parts: Part, to: TextIO | None = None) -> None:
    if captured.get() is not None:
        return
    stream = to or sys.stdout
    coloured = (
        stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )
    stream.write("".join(_painted(part, coloured) for part in parts) + "\n")


def note(*parts: Part) -> None:
    sys.stdout.flush()
    say(*parts, to=sys.stderr)


def notices(items: Iterable["Notice"]) -> None:
    remarks(notice.message for notice in items)


def remarks(messages: Iterable[str]) -> None:
    for message in messages:
        for line in layout.wrapped([("note: ", "yellow"), message], layout.columns(sys.stderr), 6):
            note(*line)


def failure(error: ThreadlineError, as_json: bool) -> None:
    if as_json:
        print_json(plain_error(error))
    say(("error: ", "bold red"), error.message, to=sys.stderr)
    choices(error.candidates, error.titles)
    say(error.fix, to=sys.stderr)


def choices(names: Sequence[str], titles: Sequence[str]) -> None:
    widest = max(map(len, names), default=0)
    for name, title in zip(names, titles, strict=True):
        say(f"  {name:{widest}}  {title}".rstrip(), to=sys.stderr)


def plain_error(error: ThreadlineError) -> dict[str, Any]:
    return {
        "error": {
            name: getattr(error, name)
            for name in ("kind", "message", "fix", "candidates", "titles")
        }
    }


def print_json(value: Any) -> None:
    if (replies := captured.get()) is not None:
        replies.append(value)
        return
    sys.stdout.buffer.write(dump(value) + b"\n")
    sys.stdout.buffer.flush()


def dump(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode("utf-8", "replace")


def print_message(message: "Message") -> None:
    print_json(plain(message))


def plain(message: "Message") -> dict[str, Any]:
    """A message as the command contract's JSON: see the head of
    proto/threadline/v1/history.proto.
    """
    return {key: read(message) for key, read in _readers(message.DESCRIPTOR)}


@cache
def _readers(kind: "Descriptor") -> list[tuple[str, Callable[[Any], Any]]]:
    return [(field.name.removesuffix("_json"), _reader(field)) for field in kind.fields]


def _reader(field: "FieldDescriptor") -> Callable[[Any], Any]:
    get, convert = attrgetter(name := field.name), _converter(field)
    if name.endswith("_json"):
        return lambda message: json.loads(get(message) or "null")
    if field.message_type and field.message_type.GetOptions().map_entry:
        return lambda message: dict(sorted(get(message).items()))
    if field.is_repeated:
        return lambda message: list(map(convert, get(message)))
    if field.has_presence:
        return lambda message: convert(get(message)) if message.HasField(name) else None
    return (lambda message: convert(get(message))) if field.enum_type else get


def _converter(field: "FieldDescriptor") -> Callable[[Any], Any]:
    if field.enum_type:
        return {
            one.number: one.name.partition("_")[2].lower()
            for one in field.enum_type.values
            if one.number
        }.get
    if field.message_type and field.message_type.name == "Timestamp":
        return lambda moment: moment.ToDatetime().isoformat(timespec="milliseconds") + "Z"
    return plain if field.message_type else lambda value: value


def _painted(part: Part, coloured: bool) -> str:
    text, styles = (part, "") if isinstance(part, str) else part
    if not (coloured and styles and text):
        return clean(text)
    return f"\x1b[{';'.join(str(_STYLES[name]) for name in styles.split())}m{clean(text)}\x1b[0m"
