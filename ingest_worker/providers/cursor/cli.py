"""The CLI keeps each chat in a database of blobs, named by their hashes.

A root blob lists the messages.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ingest_worker.provider_kit import databases
from ingest_worker.provider_kit.json_values import Json, as_object, as_text, as_time
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source, database_rows, entry
from ingest_worker.providers.cursor.stores import Store, add_sent, real_name, with_undone
from ingest_worker.providers.formats import cells, content, messages
from ingest_worker.providers.formats.protobuf import Message
from ingest_worker.providers.formats.session_folders import md5_name

_ROWS, _SIDECAR, _PROJECT = "rows.jsonl", "meta.json", "project.json"
_MESSAGES, _ARCHIVES, _OLDER_ARCHIVES = 1, 13, 11


def discover(listing: Listing) -> Iterator[Source]:
    for project in (
        *map(Path, listing.folders(listing.root / "chats")),
        listing.root / "acp-sessions",
    ):
        for folder in listing.folders(project):
            for source in listing.database(Path(folder, "store.db"), _chat):
                source.files += filter(None, [listing.file(Path(folder, _SIDECAR), _SIDECAR)])
                if cwd := listing.folder_named(project.name, md5_name):
                    source.files.append(entry(folder.path, _PROJECT, {"cwd": cwd}))
                yield source


def read(reading: Reading) -> None:
    log, tables = reading.session(reading.source.native_id), reading.rows(_ROWS, _fetch)
    meta, sidecar = _meta(tables["meta"]), as_object(reading.document(_SIDECAR))
    project = as_object(reading.document(_PROJECT))
    log.work_in(as_text(meta.get("workspacePath") or sidecar.get("cwd") or project.get("cwd")))
    log.facts.title = real_name(sidecar.get("title")) or real_name(meta.get("name"))
    log.facts.model = real_name(meta.get("lastUsedModel"))
    log.facts.created_at = as_time(meta.get("createdAt") or sidecar.get("createdAtMs")) or 0
    log.facts.updated_at = as_time(sidecar.get("updatedAtMs")) or 0

    blobs = {as_text(row["id"]): cells.as_bytes(row["data"]) for row in tables["blobs"]}
    root = Message(blobs.get(as_text(meta.get("latestRootBlobId"))))
    archives = [
        Message(blobs.get(name.hex()))
        for name in root.blobs(_ARCHIVES) or root.blobs(_OLDER_ARCHIVES)
    ]
    live = [
        name.hex()
        for node in (*archives, root)
        for name in node.blobs(_MESSAGES)
        if name.hex() in blobs
    ]
    listed = set(live)
    written = [name for name, data in blobs.items() if name in listed or _is_message(data)]
    for name, is_undone in with_undone(live, written):
        log.abandoned = is_undone
        reading.attempt(
            _ROWS, f"message {name[:12]}", partial(_add, reading, log, name, blobs[name])
        )


def _add(reading: Reading, log: SessionLog, key: str, data: bytes) -> None:
    message = cells.json_object(data)
    role, body = message.get("role"), message.get("content")
    if _options(message).get("isSummary"):
        log.abandoned = False  # The next summary replaces it in the root.
        log.compaction(key, content.text_of(body))
    elif role == "user":
        add_sent(log, key, body)
    elif role in ("assistant", "tool"):
        for part in (message, *content.blocks(body)):
            log.facts.model = real_name(_options(part).get("modelName")) or log.facts.model
        for kind in messages.add_reply(log, key, body):
            reading.unknown(kind)
    elif role != "system":
        reading.unknown(role)


def _is_message(data: bytes) -> bool:
    """Whether a blob is a message. The other blobs are protobuf, or the contents of files."""
    return data.startswith(b"{") and {"role", "content"} <= cells.optional_object(data).keys()


def _options(part: Json) -> Json:
    return as_object(as_object(part.get("providerOptions")).get("cursor"))


def _chat(db: sqlite3.Connection, path: Path) -> Iterator[Source]:
    if not (databases.has(db, "meta", "key value") and databases.has(db, "blobs", "id data")):
        raise databases.unknown_generation(db)
    meta, newest = _meta(_meta_rows(db)), db.execute("SELECT max(rowid) FROM blobs").fetchone()[0]
    if meta or newest:
        chat = as_text(meta.get("agentId")) or path.parent.name
        rows = database_rows(path, _ROWS, (meta, newest), path.stat().st_mtime_ns // 1_000_000)
        # Without messages it only adds facts, to the session that a transcript has to start.
        yield Source(
            "/".join(path.parts[-3:-1]), chat, [rows], Store.CLI, Store.CLI.rank if newest else 0
        )


def _fetch(db: sqlite3.Connection) -> dict[str, Any]:
    return {
        "blobs": databases.select(db, "blobs", "id data", "ORDER BY rowid"),
        "meta": _meta_rows(db),
    }


def _meta_rows(db: sqlite3.Connection) -> list[Json]:
    return list(databases.select(db, "meta", "key value", "WHERE key = '0'"))


def _meta(rows: list[Json]) -> Json:
    data = cells.as_bytes(rows[0]["value"]) if rows else b""
    with suppress(ValueError):
        data = bytes.fromhex(data.decode())
    return cells.optional_object(data)
