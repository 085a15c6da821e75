"""The CLI's database, which it has from Amazon Q: each conversation is one JSON value, under its
folder.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from ingest_worker.provider_kit import databases
from ingest_worker.provider_kit.batch import bytes_fingerprint, fingerprint
from ingest_worker.provider_kit.json_values import (
    BadRecord,
    as_list,
    as_object,
    as_objects,
    as_text,
    as_time,
)
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source, database_rows
from ingest_worker.providers.formats import cells
from ingest_worker.providers.kiro import tools
from ingest_worker.providers.kiro.names import real_model
from threadline.model import Attachment

STORE = "cli-database"
DATABASE = "data.sqlite3"
_ROWS, _TABLE, _OLD_TABLE = "rows.jsonl", "conversations_v2", "conversations"
_COLUMNS = "key conversation_id value created_at updated_at"


def discover(listing: Listing) -> list[Source]:
    return listing.database(listing.root / DATABASE, _conversations)


def place(sample: Sample) -> str | None:
    return (
        DATABASE
        if sample.has_table(_TABLE, _COLUMNS) or sample.has_table(_OLD_TABLE, "key value")
        else None
    )


def read(reading: Reading) -> None:
    log, source = reading.session(reading.source.native_id), reading.source
    rows = reading.rows(_ROWS, partial(_fetch, source.key, source.native_id))
    row = max(
        [*rows[_TABLE], *rows[_OLD_TABLE]], key=lambda row: as_time(row.get("updated_at")) or 0
    )
    try:
        conversation = cells.json_object(row["value"])
    except BadRecord as error:
        raise BadRecord(f"the conversation in {row['key']}: {error}") from None
    log.work_in(as_text(row["key"]))
    log.facts.created_at = as_time(row.get("created_at")) or 0
    log.facts.updated_at = as_time(row.get("updated_at")) or 0
    log.facts.model = real_model(
        as_object(conversation.get("model_info")).get("model_id") or conversation.get("model")
    )
    # It stands for the turns that compacting removed, and may be paired with the details of its
    # request.
    summary = conversation.get("latest_summary")
    if summary := as_text(next(iter(as_list(summary)), summary)):
        log.compaction("", summary)
    reading.each(_ROWS, as_list(conversation.get("history")), partial(_add_exchange, log))


def _conversations(db: sqlite3.Connection, path: Path) -> Iterator[Source]:
    if not (databases.has(db, _TABLE, _COLUMNS) or databases.has(db, _OLD_TABLE, "key value")):
        raise databases.unknown_generation(db)
    updates = defaultdict(list)
    for row in databases.select(db, _TABLE, "conversation_id updated_at"):
        updates[str(row["conversation_id"])].append(as_time(row["updated_at"]) or 0)
    for native_id, times in updates.items():
        yield Source(
            native_id,
            native_id,
            [database_rows(path, _ROWS, sorted(times), max(times))],
            STORE,
            max(times),
        )
    # The old table has one conversation for each folder, and no columns to tell which.
    for row in databases.select(db, _OLD_TABLE, "key value"):
        named = as_text(cells.optional_object(row["value"]).get("conversation_id"))
        native_id = named or f"{fingerprint(row['key']) % 2**64:016x}"
        rows = database_rows(path, _ROWS, bytes_fingerprint(cells.as_bytes(row["value"])), None)
        yield Source(f"{native_id} {row['key']}", native_id, [rows], STORE)


def _fetch(key: str, native_id: str, db: sqlite3.Connection) -> dict[str, Any]:
    if key == native_id:
        return {
            _TABLE: databases.select(
                db, _TABLE, _COLUMNS, "WHERE conversation_id = ? ORDER BY key", native_id
            )
        }
    folder = key.removeprefix(f"{native_id} ")
    return {_OLD_TABLE: databases.select(db, _OLD_TABLE, "key value", "WHERE key = ?", folder)}


def _add_exchange(log: SessionLog, exchange: Any) -> None:
    if isinstance(exchange, list):
        exchange = dict(zip(("user", "assistant"), exchange, strict=False))
    user, request = as_object(exchange.get("user")), as_object(exchange.get("request_metadata"))
    log.at = (
        as_time(user.get("timestamp"))
        or as_time(request.get("request_start_timestamp_ms"))
        or log.at
    )
    environment = as_object(as_object(user.get("env_context")).get("env_state"))
    log.work_in(as_text(environment.get("current_working_directory")))
    log.injected("", as_text(user.get("additional_context")))
    for sent in map(as_object, as_object(user.get("content")).values()):
        for result in as_objects(sent.get("tool_use_results")):
            parts = [
                part.get("Text", part.get("Json")) for part in as_objects(result.get("content"))
            ]
            tools.add_result(
                log,
                result.get("tool_use_id"),
                parts,
                as_text(result.get("status")).lower() == "error",
            )
        if prompt := as_text(sent.get("prompt")):
            log.prompt("", prompt, [Attachment("image") for _ in as_list(user.get("images"))])
    log.at = as_time(request.get("stream_end_timestamp_ms")) or log.at
    log.facts.model = real_model(request.get("model_id")) or log.facts.model
    for reply in map(as_object, as_object(exchange.get("assistant")).values()):
        log.reply(as_text(reply.get("message_id")), as_text(reply.get("content")))
        for call in as_objects(reply.get("tool_uses")):
            tools.add_call(log, call.get("id"), call.get("name"), call.get("args"))
