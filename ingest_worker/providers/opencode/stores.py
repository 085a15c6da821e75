"""Finds the sessions in each of OpenCode's stores."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from ingest_worker.provider_kit import databases
from ingest_worker.provider_kit.json_values import BadRecord, as_object, as_text, as_time, decode
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.sources import Source, SourceFile, database_rows
from ingest_worker.providers.formats import message_parts

EXPORTS = "exports"
ROWS, SESSION = "rows.jsonl", "session.json"
# From the least to the best.
_STORES = EXPORT, PROJECT_TREE, TREE, TABLES_1, TABLES_2 = (
    "export",
    "project-tree",
    "tree",
    "tables-1",
    "tables-2",
)
_KEY_COLUMNS = "id title parent_id revert time_updated"


def in_database(db: sqlite3.Connection, path: Path) -> Iterator[Source]:
    # 1.x already has an empty `session_message`, so only `session_v2` marks 2.x.
    has_second = databases.has(db, "session_v2", "id") and databases.has(
        db, "session_message", "session_id seq data"
    )
    has_first = message_parts.has_tables(db)
    if not (has_first or has_second):
        raise databases.unknown_generation(db)
    for store, table, is_there, activity in (
        (TABLES_1, "session", has_first, _first_activity),
        (TABLES_2, "session_v2", has_second, _second_activity),
    ):
        if not is_there:
            continue
        query = activity(db)
        for row in databases.select(db, table, _KEY_COLUMNS):
            updated = as_time(row.get("time_updated"))
            change_key = (row, *db.execute(query, (row["id"],)).fetchone())
            rows = database_rows(path, ROWS, change_key, updated)
            yield Source(
                f"{path.name}/{row['id']}", str(row["id"]), [rows], store, _rank(store, updated)
            )


def _first_activity(db: sqlite3.Connection) -> str:
    """The query for a 1.x session's latest activity.

    A reply is written without touching its session's row.

    Only the last messages change, so only they are read.
    """
    last = (
        "SELECT id FROM message WHERE session_id = ?1 ORDER BY time_created DESC, id DESC LIMIT 3"
    )
    return (
        "SELECT (SELECT count(*) FROM message WHERE session_id = ?1),"
        f" (SELECT total({_revision(db, 'message')}) FROM message WHERE id IN ({last})),"
        f" count(*), total({_revision(db, 'part')}) FROM part WHERE message_id IN ({last})"
    )


def _second_activity(db: sqlite3.Connection) -> str:
    revision = _revision(db, "session_message")
    return (
        "SELECT (SELECT count(*) FROM session_message WHERE session_id = ?1), max(seq),"
        " total(revision)"
        f" FROM (SELECT seq, {revision} AS revision FROM session_message WHERE session_id = ?1"
        " ORDER BY seq DESC LIMIT 3)"
    )


def _revision(db: sqlite3.Connection, table: str) -> str:
    return "time_updated" if databases.has(db, table, "time_updated") else "length(data)"


def in_trees(listing: Listing) -> Iterator[Source]:
    storage = listing.root / "storage"
    for project in listing.folders(storage / "session"):
        for source in _described(listing, Path(project), TREE):
            source.files += _messages(
                listing, storage / "message" / source.native_id, storage / "part"
            )
            source.files += filter(
                None, [listing.file(storage / "session_diff" / f"{source.native_id}.json")]
            )
            yield source
    for project in listing.folders(listing.root / "project"):
        tree = Path(project, "storage/session")
        for source in _described(listing, tree / "info", PROJECT_TREE):
            source.files += _messages(
                listing, tree / "message" / source.native_id, tree / "part" / source.native_id
            )
            yield source


def in_exports(listing: Listing) -> Iterator[Source]:
    return _described(listing, listing.root / EXPORTS, EXPORT)


def _described(listing: Listing, folder: Path, store: str) -> Iterator[Source]:
    for file in listing.files(folder, ".json"):
        if about := listing.derived(file.path, _identity):
            key, file.name = file.name, SESSION
            yield Source(key, about[0], [file], store, _rank(store, about[1]))


def _messages(listing: Listing, folder: Path, parts: Path) -> Iterator[SourceFile]:
    """Each message as `message/ID`, and its parts as `part/ID/FILE`."""
    for message in listing.files(folder, ".json"):
        message_id = Path(message.path).stem
        if not (its_parts := listing.files(parts / message_id, ".json")):
            message_id = (listing.derived(message.path, _identity) or [message_id])[0]
            its_parts = listing.files(parts / message_id, ".json")
        message.name = f"message/{message_id}"
        yield message
        for part in its_parts:
            part.name = f"part/{message_id}/{Path(part.path).name}"
            yield part


def _identity(file: SourceFile, data: bytes) -> tuple[str, int | None]:
    """The id, and the time of the last change."""
    document = as_object(decode(data)[0])
    info = as_object(document.get("info")) or document
    # The id also names a folder, so it must not lead out of the tree.
    if not (native_id := as_text(info.get("id"))).strip(".") or set(native_id) & set("/\\:\0"):
        raise BadRecord("it has no usable `id`")
    return native_id, as_time(as_object(info.get("time")).get("updated"))


def _rank(store: str, updated: int | None) -> int:
    """Rank one copy of a session.

    The copy that changed last wins, since one may go back to an older version; then the newest
    store.
    """
    return (updated or 0) * 8 + _STORES.index(store)
