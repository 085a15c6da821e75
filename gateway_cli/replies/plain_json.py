"""Turns replies and errors into the JSON that commands print and MCP tools return."""

import json
from collections.abc import Callable, Iterable
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Protocol

from threadline.errors import ThreadlineError

if TYPE_CHECKING:
    from google.protobuf.descriptor import Descriptor, FieldDescriptor
    from google.protobuf.message import Message

    from threadline.v1.history_pb2 import Notice

Json = dict[str, Any]


class Reply(Protocol):
    """What an operation returns: a service's message, or a tuple with an `as_json` method."""

    @property
    def notices(self) -> Iterable["Notice"]: ...


def to_json(reply: Any) -> Json:
    return reply.as_json() if isinstance(reply, tuple) else plain(reply)  # type: ignore[attr-defined]


def plain_list(messages: Iterable["Message"]) -> list[Json]:
    return [plain(message) for message in messages]


def plain_error(error: ThreadlineError) -> dict[str, Any]:
    return {
        "error": {
            name: getattr(error, name)
            for name in ("kind", "message", "fix", "candidates", "titles")
        }
    }


def dump(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode("utf-8", "replace")


def plain(message: "Message") -> dict[str, Any]:
    """A message as the command contract's JSON: see the head of
    proto/threadline/v1/history.proto.
    """
    return {key: read(message) for key, read in _readers(message.DESCRIPTOR)}


@cache
def _readers(kind: "Descriptor") -> list[tuple[str, Callable[[Any], Any]]]:
    return [(field.name.removesuffix("_json"), _reader(field)) for field in kind.fields]


def _reader(field: "FieldDescriptor") -> Callable[[Any], Any]:
    get = attrgetter(name := field.name)
    convert = _converter(field)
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
