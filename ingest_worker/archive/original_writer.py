"""Stores a file's chunks, in the archive or in the outbox."""

import sqlite3

from ingest_worker.provider_kit.batch import FileBatch


def store_original(db: sqlite3.Connection, source: int, read: int, update: FileBatch) -> None:
    if update.new_generation:
        db.execute(
            "INSERT INTO files (source, name, path, read, borrowed, whole) VALUES (?,"
            " ?, ?, ?, ?, ?)",
            (source, update.name, update.path, read, update.borrowed, update.whole),
        )
    query = "SELECT id, size FROM files WHERE source = ? AND name = ? ORDER BY id DESC LIMIT 1"
    file, size = db.execute(query, (source, update.name)).fetchone()
    for chunk in update.chunks:
        db.execute(
            "INSERT OR IGNORE INTO chunks (digest, size, data) VALUES (?, ?, ?)",
            (chunk.digest, chunk.size, chunk.data),
        )
        db.execute(
            "INSERT INTO pieces SELECT ?, ?, id FROM chunks WHERE digest = ?",
            (file, size, chunk.digest),
        )
        size += chunk.size
    db.execute(
        "UPDATE files SET size = ?, path = ?, stamp = ? WHERE id = ?",
        (size, update.path, update.stamp, file),
    )
