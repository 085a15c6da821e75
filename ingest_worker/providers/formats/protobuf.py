"""Reads protobuf by field number, without a schema.

The protobuf library gives nothing at all for a damaged message. This keeps the fields before the
damage.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

_VARINT, _SIZED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


class Message:
    """A protobuf message, read without its schema.

    A path such as `5, 1` means field 1 inside field 5. What is absent reads as empty or zero.
    """

    def __init__(self, data: object) -> None:
        self._fields: dict[int, list[int | bytes]] = defaultdict(list)
        with suppress(ValueError):
            for number, value in _fields(data if isinstance(data, bytes) else b""):
                self._fields[number].append(value)

    def __bool__(self) -> bool:
        return bool(self._fields)

    def blobs(self, *path: int) -> list[bytes]:
        return [value for value in self._values(path) if isinstance(value, bytes)]

    def messages(self, *path: int) -> list["Message"]:
        return [Message(blob) for blob in self.blobs(*path)]

    def message(self, *path: int) -> "Message":
        return Message(b"".join(self.blobs(*path)))

    def text(self, *path: int) -> str:
        return b"\n".join(self.blobs(*path)).decode("utf-8", "replace")

    def integer(self, *path: int) -> int:
        value = next((value for value in reversed(self._values(path)) if isinstance(value, int)), 0)
        return value - 2**64 if value >= 2**63 else value

    def integers(self, *path: int) -> list[int]:
        """A repeated field, packed or not."""
        numbers = [value for value in self._values(path) if isinstance(value, int)]
        packed, at = b"".join(self.blobs(*path)), 0
        with suppress(ValueError):
            while at < len(packed):
                number, at = _varint(packed, at)
                numbers.append(number)
        return numbers

    def _values(self, path: tuple[int, ...]) -> list[int | bytes]:
        if len(path) == 1:
            return self._fields.get(path[0], [])
        return [value for inner in self.messages(path[0]) for value in inner._values(path[1:])]


def _fields(data: bytes) -> Iterator[tuple[int, int | bytes]]:
    at = 0
    while at < len(data):
        tag, at = _varint(data, at)
        number, wire_type = divmod(tag, 8)
        if number and wire_type == _VARINT:
            value, at = _varint(data, at)
            yield number, value
        elif number and wire_type == _SIZED:
            size, at = _varint(data, at)
            yield number, data[at : at + size]
            at += size
        elif number and wire_type in _FIXED_SIZES:
            at += _FIXED_SIZES[wire_type]
        else:
            raise ValueError("not a field")


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value % 2**64, at + count + 1
    raise ValueError("an unfinished number")
