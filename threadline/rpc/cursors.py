"""Opaque cursors. Each is tied to the request that it continues."""

import base64
import zlib
from itertools import accumulate
from typing import TypeVar

import msgspec

from threadline.errors import usage

Position = TypeVar("Position")
_LARGEST = 8 << 20


def encode(request: bytes, position: object) -> str:
    data = zlib.compress(msgspec.msgpack.encode([zlib.crc32(request), position]))
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def decode(request: bytes, cursor: str, kind: type[Position]) -> Position:
    try:
        data = zlib.decompressobj().decompress(base64.urlsafe_b64decode(cursor + "=="), _LARGEST)
        check, position = msgspec.msgpack.decode(data, type=tuple[int, kind])  # type: ignore[valid-type]
    except (ValueError, zlib.error, msgspec.DecodeError):
        check = None
    if check != zlib.crc32(request):
        raise usage(
            "The cursor does not belong to this request.", "Repeat the request without --cursor."
        )
    return position


def gaps(numbers: set[int]) -> list[int]:
    """A set of numbers, for a cursor.

    Sorted differences, which compress far better than the numbers.
    """
    ordered = sorted(numbers)
    return [after - before for before, after in zip([0, *ordered], ordered, strict=False)]


def from_gaps(differences: list[int]) -> set[int]:
    return set(accumulate(differences))


def page_size(requested: int, default: int, largest: int) -> int:
    """A larger request gets the largest page, and a cursor for the rest."""
    if requested < 0:
        raise usage("The limit is negative.", "Give a limit of 1 or more.")
    return min(requested or default, largest)
