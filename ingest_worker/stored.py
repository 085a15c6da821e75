"""What a parser asks of the archive, which may be on another machine."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from threadline.store import blobs
from threadline.store.lookup import is_forgotten


class StoredFile(NamedTuple):
    id: int
    name: str
    path: str
    size: int
    stamp: int | None


class Piece(NamedTuple):
    start: int
    size: int
    digest: bytes


class Progress(NamedTuple):
    files: dict[str, StoredFile]
    """The latest generation of each, by name."""
    checkpoint: bytes | None


class Stored(Protocol):
    def progress(self, source: int, replay: int | None) -> Progress: ...
    def pieces(self, file: int) -> list[Piece]: ...
    def content(self, file: int, offset: int) -> Iterator[bytes]: ...
    def is_forgotten(self, provider: str, native_id: str) -> bool: ...


class StoredHere:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def progress(self, source: int, replay: int | None) -> Progress:
        query = (
            "SELECT id, name, path, size, stamp FROM files WHERE source = ? AND read <= coalesce(?, read) ORDER BY 1"
        )
        files = {row["name"]: StoredFile(*row) for row in self._db.execute(query, (source, replay))}
        row = self._db.execute("SELECT data FROM checkpoints WHERE source = ?", (source,)).fetchone()
        return Progress(files, row[0] if row and replay is None else None)

    def pieces(self, file: int) -> list[Piece]:
        query = "SELECT start, size, digest FROM pieces JOIN chunks ON chunks.id = chunk WHERE file = ? ORDER BY start"
        return [Piece(*row) for row in self._db.execute(query, (file,))]

    def content(self, file: int, offset: int) -> Iterator[bytes]:
        return blobs.original_bytes(self._db, file, offset)

    def is_forgotten(self, provider: str, native_id: str) -> bool:
        return is_forgotten(self._db, provider, native_id)
