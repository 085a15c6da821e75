"""What a parser asks of the archive, which may be on another machine."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from threadline.model import Relation
from threadline.store import blobs
from threadline.store.lookup import is_forgotten, relative_id

# For `whereabouts`: the session of the source that asks, whatever the archive calls it.
OWN_SESSION = ""
_DEEPEST_SUBAGENT = 20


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


class Whereabouts(NamedTuple):
    places: list[tuple[str, str]]
    """The folders, each with its remote, that a session and those above it are known to have worked
    in.
    """
    is_awaited: bool
    """The session has a file that is still to be read."""


class Stored(Protocol):
    def progress(self, source: int, replay: int | None) -> Progress: ...
    def pieces(self, file: int) -> list[Piece]: ...
    def content(self, file: int, offset: int) -> Iterator[bytes]: ...
    def is_forgotten(self, provider: str, native_id: str) -> bool: ...
    def whereabouts(self, asking_source: int, native_id: str) -> Whereabouts: ...


class StoredHere:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def progress(self, source: int, replay: int | None) -> Progress:
        query = (
            "SELECT id, name, path, size, stamp FROM files WHERE source = ? AND read <="
            " coalesce(?, read) ORDER BY 1"
        )
        files = {row["name"]: StoredFile(*row) for row in self._db.execute(query, (source, replay))}
        row = self._db.execute(
            "SELECT data FROM checkpoints WHERE source = ?", (source,)
        ).fetchone()
        return Progress(files, row[0] if row and replay is None else None)

    def pieces(self, file: int) -> list[Piece]:
        query = (
            "SELECT start, size, coalesce(scrubbed_pieces.digest, chunks.digest) FROM pieces"
            " JOIN chunks ON chunks.id = chunk LEFT JOIN scrubbed_pieces USING (file, start)"
            " WHERE file = ? ORDER BY start"
        )
        return [Piece(*row) for row in self._db.execute(query, (file,))]

    def content(self, file: int, offset: int) -> Iterator[bytes]:
        return blobs.original_bytes(self._db, file, offset)

    def is_forgotten(self, provider: str, native_id: str) -> bool:
        return is_forgotten(self._db, provider, native_id)

    def whereabouts(self, asking_source: int, native_id: str) -> Whereabouts:
        asking = self._db.execute("SELECT * FROM sources WHERE id = ?", (asking_source,)).fetchone()
        if asking is None:
            return Whereabouts([], False)
        provider = asking["provider"]
        native_id = relative_id(self._db, provider, asking["native_id"], native_id, is_parent=True)
        native_id = native_id or asking["native_id"]
        others = self._db.execute(
            "SELECT excluded_cwd, stamp IS NULL AND NOT missing AND host = ?"
            " AND id NOT IN (SELECT source FROM problems WHERE kind = 'failed' AND source NOTNULL)"
            " FROM sources WHERE provider = ? AND native_id = ? AND id != ?",
            (asking["host"], provider, native_id, asking_source),
        ).fetchall()
        places = [(folder, "") for folder, _ in others if folder]
        places += self._archived_places(provider, native_id)
        return Whereabouts(places, any(is_awaited for _, is_awaited in others))

    def _archived_places(self, provider: str, native_id: str) -> Iterator[tuple[str, str]]:
        query = "SELECT * FROM sessions WHERE provider = ? AND native_id = ?"
        for _ in range(_DEEPEST_SUBAGENT):
            if not (session := self._db.execute(query, (provider, native_id)).fetchone()):
                return
            yield session["cwd"], session["remote"]
            yield session["repo"], session["remote"]
            if session["relation"] != Relation.SUBAGENT or not session["parent"]:
                return
            native_id = session["parent"].partition(":")[2]
