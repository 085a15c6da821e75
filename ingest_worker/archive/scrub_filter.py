"""Keeps scrubbed values out of each batch, from any machine, before any of it is written."""

import sqlite3
from hashlib import sha256
from itertools import chain
from typing import TypeVar

import msgspec

from ingest_worker.archive import scrub
from ingest_worker.archive.original_writer import store_original
from ingest_worker.provider_kit.batch import Added, Batch, Chunk, FileBatch
from ingest_worker.provider_kit.session_log import text_digest
from threadline.redaction.scrubbed import Scrubbed
from threadline.store import blobs, bodies, secrets

Value = TypeVar("Value")


def clean_batch(scrubbed: Scrubbed, batch: Batch) -> None:
    """Clean all of a batch but its originals."""
    for part in batch.sessions:
        part.facts = _cleaned(scrubbed, part.facts)
        for number, change in enumerate(part.changes):
            if isinstance(change, Added):
                _clean_event(scrubbed, change)
            else:
                part.changes[number] = _cleaned(scrubbed, change)
    batch.captions = [
        (folder, key, scrubbed.clean_text(text)) for folder, key, text in batch.captions
    ]
    batch.problems = [_cleaned(scrubbed, problem) for problem in batch.problems]
    batch.failure = batch.failure and _cleaned(scrubbed, batch.failure)
    batch.unknown = {scrubbed.clean_text(name): count for name, count in batch.unknown.items()}
    batch.checkpoint = batch.checkpoint and secrets.clean_blob(scrubbed, batch.checkpoint)


def store_clean_original(
    db: sqlite3.Connection, scrubbed: Scrubbed, source: int, read: int, update: FileBatch
) -> None:
    chunks = update.chunks
    store_original(db, source, read, msgspec.structs.replace(update, chunks=[]))
    if not chunks:
        return
    query = "SELECT id, size FROM files WHERE source = ? AND name = ? ORDER BY id DESC LIMIT 1"
    file, size = db.execute(query, (source, update.name)).fetchone()
    # A value may begin in what an earlier batch stored.
    query = "SELECT coalesce(max(start), 0) FROM pieces WHERE file = ? AND start <= ?"
    start = db.execute(query, (file, size - scrubbed.reach)).fetchone()[0]
    stored = list(blobs.original_bytes(db, file, start))
    arriving = (blobs.decompress(chunk.data) for chunk in chunks)
    cleaned = list(chunks)
    has_replaced = False
    blocks = scrubbed.clean_blocks(chain(stored, arriving))
    for number, (before, after) in enumerate(blocks, -len(stored)):
        if before != after and number < 0:
            scrub.replace_piece(db, file, start, before, after)
            has_replaced = True
        elif before != after:
            scrub.remember_digest(db, file, start, chunks[number].digest)
            cleaned[number] = Chunk(sha256(after).digest(), len(after), blobs.compress(after))
        start += len(before)
    store_original(
        db, source, read, msgspec.structs.replace(update, chunks=cleaned, new_generation=False)
    )
    if has_replaced:
        scrub.drop_unused_chunks(db)


def _cleaned(scrubbed: Scrubbed, value: Value) -> Value:
    data = msgspec.msgpack.encode(value)
    cleaned = scrubbed.clean_packed(data)
    return value if cleaned == data else msgspec.msgpack.decode(cleaned, type=type(value))


def _clean_event(scrubbed: Scrubbed, event: Added) -> None:
    body = scrubbed.clean_packed(event.body)
    if body != event.body:
        event.body, event.digest = body, text_digest(event.kind, bodies.unpack_body(body).text)
    event.paths = [scrubbed.clean_text(path) for path in event.paths]
    event.tool, event.model = scrubbed.clean_text(event.tool), scrubbed.clean_text(event.model)
