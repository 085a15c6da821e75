"""Reads every archived original back against its digests."""

import sqlite3
from collections.abc import Iterator
from hashlib import sha256

import zstandard

from threadline.store import blobs
from threadline.store.lookup import json_list

_BROKEN_MANIFESTS = """
SELECT id FROM files WHERE size != (
    SELECT total(chunks.size) FROM pieces JOIN chunks ON chunks.id = chunk WHERE file = files.id)
UNION SELECT file FROM (
    SELECT file, start, sum(size) OVER (PARTITION BY file ORDER BY start) - size AS expected
    FROM pieces JOIN chunks ON chunks.id = chunk) WHERE start != expected
"""


def damaged_chunks(db: sqlite3.Connection) -> Iterator[int]:
    for chunk, digest, size, data in db.execute("SELECT id, digest, size, data FROM chunks"):
        try:
            plain = blobs.decompress(data)
        except (zstandard.ZstdError, MemoryError, TypeError):
            plain = None
        if plain is None or (len(plain), sha256(plain).digest()) != (size, digest):
            yield chunk


def incomplete_files(db: sqlite3.Connection) -> list[int]:
    return [row[0] for row in db.execute(_BROKEN_MANIFESTS)]


def files_with(db: sqlite3.Connection, chunks: list[int]) -> list[int]:
    query = "SELECT DISTINCT file FROM pieces WHERE chunk IN (SELECT value FROM json_each(?))"
    return [row[0] for row in db.execute(query, (json_list(chunks),))]


def any_on_disk(db: sqlite3.Connection, files: list[int]) -> bool:
    """Whether the last scan of this machine saw any of them."""
    query = (
        "SELECT 1 FROM files JOIN sources ON sources.id = source"
        " WHERE files.id IN (SELECT value FROM json_each(?)) AND host = '' AND NOT missing"
    )
    return db.execute(query, (json_list(files),)).fetchone() is not None
