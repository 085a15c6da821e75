"""Cuts a JSON Lines file into lines, and a line into records."""

import codecs
from collections.abc import Callable, Iterator

from msgspec import Struct

from ingest_worker.provider_kit.json_values import (
    BadRecord,
    Json,
    decode,
    glued_records,
    record_after_tear,
)


class Cursor(Struct, array_like=True):
    offset: int = 0
    line: int = 1


class Lines:
    """Takes a file block by block, and moves the cursor past each line once it has been handled."""

    def __init__(self, cursor: Cursor, longest: int) -> None:
        self._cursor, self._longest = cursor, longest
        self._held: list[bytes] = []
        self._held_size = 0

    def ended_by(self, block: bytes) -> Iterator[bytes | None]:
        """The lines that end in this block. None stands for one that is too long to hold."""
        *ends, rest = block.split(b"\n")
        for end in ends:
            size = self._held_size + len(end)
            yield self._joined(end)
            self._cursor.offset += size + 1
            self._cursor.line += 1
        self._held.append(rest)
        self._held_size += len(rest)
        if self._held_size > self._longest:
            self._held.clear()

    def tail(self) -> bytes | None:
        """What follows the last newline, or None if that is too long. The cursor stays."""
        return self._joined(b"")

    def _joined(self, end: bytes) -> bytes | None:
        held, size = self._held, self._held_size + len(end)
        self._held, self._held_size = [], 0
        if size > self._longest:
            return None
        return b"".join([*held, end]) if held else end


def decode_into(handle: Callable[[Json], None], line: bytes) -> str:
    """Pass on the records that a line holds. Returns what had to be repaired."""
    try:
        record, repair = decode(line)
    except BadRecord:
        if not line.removeprefix(codecs.BOM_UTF8).strip():
            return ""
        if glued := glued_records(line):
            for record in glued:
                handle(record)
            return ""
        if following := record_after_tear(line):
            handle(following)
        raise
    if not isinstance(record, dict):
        raise BadRecord("not a JSON object")
    handle(record)
    return repair


def is_whole(line: bytes) -> bool:
    """A line that lacks only its newline. No longer record can start with a whole JSON object."""
    try:
        return isinstance(decode(line)[0], dict)
    except BadRecord:
        return False
