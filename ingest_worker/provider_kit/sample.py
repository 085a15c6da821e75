"""A look at a file of unknown format."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from itertools import islice
from pathlib import Path

import zstandard

from ingest_worker.provider_kit import databases, json_arrays
from ingest_worker.provider_kit.json_values import (
    BadRecord,
    Json,
    as_object,
    as_objects,
    as_utf8,
    decode,
)
from ingest_worker.provider_kit.source_reader import LONGEST_DOCUMENT

_HEAD_BYTES = 1 << 20
_RECORDS = 50
_ID = re.compile(
    r"[0-9a-f]{8}-[0-9a-f]{4}-|[0-9a-f]{20}|(?<![0-9a-f])\d{13}(?![0-9a-f])", re.IGNORECASE
)


class Sample:
    """A file of unknown format, as a provider's `place` sees it.

    Each property is empty when the file is not of that kind.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.name
        with path.open("rb") as file:
            start = file.read(_HEAD_BYTES)
        self.compressed = start.startswith(zstandard.FRAME_HEADER)
        if self.compressed:
            with suppress(zstandard.ZstdError):
                start = (
                    zstandard.ZstdDecompressor()
                    .stream_reader(start, read_across_frames=True)
                    .read(_HEAD_BYTES)
                )
        self.is_zip = start.startswith((b"PK\3\4", b"PK\5\6"))
        self.head = as_utf8(start).removeprefix(b"\xef\xbb\xbf").lstrip()
        """The first megabyte, decompressed and as UTF-8."""

    @cached_property
    def records(self) -> list[Json]:
        """The first lines that are JSON objects."""
        return list(self._records()) if self.head.startswith(b"{") else []

    @cached_property
    def keys(self) -> set[str]:
        """The keys of the opening JSON object that lie within `head`.

        This is cheap for a file of any size.
        """
        return json_arrays.first_keys(self.head) if self.head.startswith(b"{") else set()

    @property
    def first(self) -> Json:
        return self.records[0] if self.records else {}

    @property
    def document(self) -> Json:
        """The file as one JSON object."""
        return as_object(self._value) if self.head.startswith(b"{") else {}

    @property
    def items(self) -> list[Json]:
        """The objects of a file that is one JSON array."""
        return as_objects(self._value) if self.head.startswith(b"[") else []

    def has_table(self, table: str, columns: str = "") -> bool:
        return table in self._tables and set(columns.split()) <= self._tables[table]

    @property
    def is_database(self) -> bool:
        return self.head.startswith(b"SQLite format 3\0")

    def file_name(self, native_id: object) -> str:
        """An id from the file's content as a safe file name, or else the file's own name without
        its endings.
        """
        folder = self.path.parent.name
        if (
            native_id == folder
            and not _ID.search(folder)
            and f'"{folder}"'.encode() not in self.head
        ):
            # Some formats are named by their folder, but all that is saved to Downloads is not one
            # session.
            return sha256(self.head).hexdigest()[:16]
        is_safe = isinstance(native_id, str) and re.fullmatch(r"\w[\w.-]{0,150}", native_id)
        return str(native_id) if is_safe else self.name.lstrip(".").partition(".")[0] or "session"

    def _records(self) -> Iterator[Json]:
        for line in islice(filter(bytes.strip, self.head.split(b"\n")), _RECORDS):
            with suppress(BadRecord):
                if isinstance(value := decode(line)[0], dict):
                    yield value

    @property
    def is_too_large(self) -> bool:
        """Whether it is one JSON document that is past the limit."""
        is_document = self.head.startswith((b"{", b"[")) and not self._is_lines
        return is_document and self.path.stat().st_size > LONGEST_DOCUMENT

    @property
    def _is_lines(self) -> bool:
        return len(self.records) > 1 and bool(re.match(rb"[^\n]*\}\s*\n\s*\{", self.head))

    @cached_property
    def _value(self) -> object:
        if self.compressed or self._is_lines or self.is_too_large:
            return None
        with suppress(BadRecord):
            return decode(self.path.read_bytes())[0]
        return None

    @cached_property
    def _tables(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        if self.is_database:
            with databases.opened(self.path) as db:
                for table in databases.tables(db):
                    with suppress(
                        sqlite3.OperationalError
                    ):  # A virtual table's module may be missing.
                        found[table] = databases.columns(db, table)
        return found
