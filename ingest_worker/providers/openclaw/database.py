"""An agent's database. A session's entries are rows, or one blob once it is reset, deleted or long
unused.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ingest_worker.provider_kit import databases
from ingest_worker.provider_kit.json_values import Json, as_object, as_text, as_time, decode
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source, database_rows, entry
from ingest_worker.providers.openclaw.entries import ABOUT, OpenClawEntries, unpacked

STORE = "sqlite"
_ROWS = "rows.jsonl"
_EVENTS = "transcript_events"
_ARCHIVES = "session_transcript_archives"
_COLD = "session_transcript_cold_archives"
_FIRST_KNOWN_VERSION = 21
_WINDOW = (
    "session_id session_key created_at updated_at transcript_updated_at spawned_by display_name"
)


def cold_name(archive_name: str) -> str:
    return f"cold/{archive_name}"


def find(db: sqlite3.Connection, path: Path) -> Iterator[Source]:
    if not databases.has(db, _EVENTS, "session_id seq event_json"):
        if 0 < db.execute("PRAGMA user_version").fetchone()[0] < _FIRST_KNOWN_VERSION:
            return  # The database is older than the move of transcripts into it.
        raise databases.unknown_generation(db)
    changes: dict[str, list[object]] = defaultdict(list)
    for native_id, *extent in db.execute(
        f"SELECT session_id, count(*), max(seq) FROM {_EVENTS} GROUP BY session_id"
    ):
        changes[native_id].append(extent)
    keys = {}
    for table in (_ARCHIVES, _COLD):
        for row in databases.select(db, table, "session_id generation session_key"):
            changes[row["session_id"]].append([table, row.get("generation")])
            keys[row["session_id"]] = row.get("session_key")
    windows = {row["session_id"]: row for row in databases.select(db, "session_windows", _WINDOW)}
    nodes = {
        row["session_key"]: row
        for row in databases.select(db, "session_nodes", "session_key label display_name")
    }
    by_key = defaultdict(list)
    for window in sorted(windows.values(), key=_created):
        by_key[window.get("session_key")].append(window)
    for native_id, change in changes.items():
        if not as_text(native_id):
            continue
        window = windows.get(native_id, {})
        key = window.get("session_key") or keys.get(native_id)
        node, parents = nodes.get(key, {}), by_key.get(window.get("spawned_by") or "", [])
        about = {
            "key": key,
            "label": node.get("label"),
            "display_name": window.get("display_name") or node.get("display_name"),
            # The parent's key may have moved on to other sessions since.
            "parent": next(
                (
                    one["session_id"]
                    for one in reversed(parents)
                    if _created(one) <= _created(window)
                ),
                None,
            ),
        }
        updated = as_time(window.get("transcript_updated_at") or window.get("updated_at"))
        files = [database_rows(path, _ROWS, [change, updated], updated), entry(path, ABOUT, about)]
        yield Source(
            f"{path.parent.parent.name}/{path.name}/{native_id}", native_id, files, STORE, 1
        )


def _created(window: Json) -> int:
    return as_time(window.get("created_at")) or 0


def _fetch(native_id: str, db: sqlite3.Connection) -> dict[str, Iterator[Json]]:
    def rows(table: str, names: str, order: str) -> Iterator[Json]:
        return databases.select(
            db, table, f"session_id {names}", f"WHERE session_id = ? ORDER BY {order}", native_id
        )

    return {
        _ARCHIVES: rows(
            _ARCHIVES,
            "generation reason encoding archive_blob created_at",
            "created_at, generation",
        ),
        _COLD: rows(_COLD, "generation archive_name archive_blob", "generation"),
        _EVENTS: rows(_EVENTS, "seq event_json event_zstd created_at", "seq"),
    }


def read(reading: Reading, entries: OpenClawEntries) -> None:
    tables = reading.rows(_ROWS, partial(_fetch, reading.source.native_id))

    def add_line(line: bytes) -> None:
        entries.add_line(as_object(decode(line)[0]))

    def add_archive(row: Json) -> None:
        blob, name = row.get("archive_blob"), cold_name(as_text(row.get("archive_name")))
        if blob:
            data = blob if row.get("encoding") == "identity" else unpacked(blob)
            reading.each(_ROWS, filter(bytes.strip, data.split(b"\n")), add_line)
        elif name in reading.names():
            reading.each(name, reading.all_records(name), entries.add_line)
        else:
            reading.skipped(
                _ROWS,
                f"{reading.source.native_id} was moved to sessions/{name}, which is not there",
            )

    def add_event(row: Json) -> None:
        add_line(
            unpacked(row["event_zstd"])
            if row.get("event_zstd")
            else as_text(row.get("event_json")).encode()
        )

    reading.each(_ROWS, [*tables[_ARCHIVES], *tables[_COLD]], add_archive)
    reading.each(_ROWS, tables[_EVENTS], add_event)
