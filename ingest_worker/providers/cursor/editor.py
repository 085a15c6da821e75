"""Finds the editor's chats and selects their rows.

The database reaches many gigabytes, changes all the time and holds the login, so every query names
its keys.
"""

import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from ingest_worker.provider_kit import databases
from ingest_worker.provider_kit.batch import bytes_fingerprint
from ingest_worker.provider_kit.json_values import (
    BadRecord,
    Json,
    as_list,
    as_object,
    as_objects,
    as_text,
    as_time,
)
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.sources import Source, database_rows, entry, rows
from ingest_worker.providers.cursor.stores import Store
from ingest_worker.providers.formats import cells, wrappers

DATABASE = "globalStorage/state.vscdb"
ROWS, TAB, PROJECT = "rows.jsonl", "tab.json", "project.json"
VALUES, HEADERS = "cursorDiskKV", "composerHeaders"
CONTENT = "composer.content."

_IN_RANGE = "WHERE key >= ? AND key < ?"
_CONTENT_ID = re.compile(rb'ContentId\\*": *\\*"(?:composer\.content\.)?([0-9a-f]{64})')
_PANE_VIEW = re.compile(rb"workbench\.panel\.aichat\.view\.([\w-]+)")
_HEAD_BYTES = 4096


def discover(listing: Listing) -> Iterator[Source]:
    chats = listing.database(listing.root / DATABASE, _global_chats)
    folders, claimed = {}, {}
    for workspace in listing.folders(listing.root / "workspaceStorage"):
        folders[workspace.name] = wrappers.workspace_folder(
            as_object(listing.index(Path(workspace, "workspace.json")))
        )
        for source in listing.database(Path(workspace, "state.vscdb"), _workspace_chats):
            claimed[source.native_id] = workspace.name
            if source.files:
                chats.append(source)
    for chat in chats:
        named = (
            cells.optional_object(chat.files.pop().data) if chat.files[-1].name == PROJECT else {}
        )
        cwd = named.get("cwd") or folders.get(
            named.get("workspace") or claimed.get(chat.native_id, "")
        )
        if cwd:
            chat.files.append(entry(chat.files[0].path, PROJECT, {"cwd": cwd}))
        yield chat


def fetch(chat: str, db: sqlite3.Connection) -> databases.Tables:
    def values(clause: str, *keys: str) -> list[Json]:
        return list(databases.select(db, VALUES, "key value", f"{clause} ORDER BY key", *keys))

    found = values(_IN_RANGE, *databases.key_range(f"bubbleId:{chat}:"))
    edited = {
        digest.decode()
        for row in found
        for digest in _CONTENT_ID.findall(cells.as_bytes(row["value"]))
    }
    found += values(_IN_RANGE, *databases.key_range(f"composerConvHeaders:{chat}:"))
    for key in (*(CONTENT + digest for digest in sorted(edited)), f"composerData:{chat}"):
        found += values("WHERE key = ?", key)
    return {
        VALUES: found,
        HEADERS: list(databases.select(db, HEADERS, "*", "WHERE composerId = ?", chat)),
    }


def workspace_path(chat: Json) -> str:
    address = as_object(as_object(chat.get("workspaceIdentifier")).get("uri"))
    # `fsPath` spells a remote folder in the way of the desktop's system.
    is_remote = address.get("scheme") == "vscode-remote"
    return as_text(
        address.get("path") if is_remote else address.get("fsPath") or address.get("path")
    )


def _global_chats(db: sqlite3.Connection, path: Path) -> Iterator[Source]:
    if not databases.has(db, VALUES, "key value"):
        yield from (source for source in _workspace_chats(db, path) if source.files)
        return
    headers = _headers(db)
    query = f"SELECT rowid, key FROM {VALUES} {_IN_RANGE}"
    for rowid, key in db.execute(query, databases.key_range("composerData:")).fetchall():
        chat = key.removeprefix("composerData:")
        if not chat or not (own_row := _outline(db, rowid)):
            continue
        header = headers.get(chat, {})
        change_key = (
            own_row,
            header,
            _range_key(db, "bubbleId", chat),
            _range_key(db, "composerConvHeaders", chat),
        )
        files = [database_rows(path, ROWS, change_key, as_time(header.get("lastUpdatedAt")))]
        if project := _project(header):
            files.append(entry(path, PROJECT, project))
        yield Source(chat, chat, files, Store.COMPOSER, Store.COMPOSER.rank)
    yield from _tabs(db, path)


def _range_key(db: sqlite3.Connection, kind: str, chat: str) -> tuple[int, object]:
    """A value that changes when the rows under a prefix do.

    The index alone shows a row that was added or replaced.

    The newest row may also be growing in place.
    """
    query = f"SELECT count(*), max(rowid) FROM {VALUES} {_IN_RANGE}"
    count, newest = db.execute(query, databases.key_range(f"{kind}:{chat}:")).fetchone()
    return count, count and _outline(db, newest)


def _outline(db: sqlite3.Connection, rowid: int) -> tuple[int, int, int] | None:
    """Tells versions of a value apart.

    SQL's `length` and `substr` would load all of it, which may be megabytes.
    """
    if db.execute(f"SELECT typeof(value) FROM {VALUES} WHERE rowid = ?", (rowid,)).fetchone()[
        0
    ] in ("text", "blob"):
        with db.blobopen(VALUES, "value", rowid, readonly=True) as value:
            return rowid, len(value), bytes_fingerprint(value.read(_HEAD_BYTES))
    return None


def _headers(db: sqlite3.Connection) -> dict[str, Json]:
    """The sidebar's entry for each chat. It moved from one key to a table of its own."""
    headers = list(
        databases.select(db, HEADERS, "composerId workspaceId lastUpdatedAt checkpointAt value")
    )
    headers = headers or as_objects(
        cells.optional_object(_item(db, "composer.composerHeaders")).get("allComposers")
    )
    return {as_text(header.get("composerId")): header for header in headers}


def _project(header: Json) -> Json:
    described = cells.optional_object(header["value"]) if header.get("value") else header
    workspace = as_text(
        header.get("workspaceId") or as_object(described.get("workspaceIdentifier")).get("id")
    )
    return {
        name: value
        for name, value in (("cwd", workspace_path(described)), ("workspace", workspace))
        if value
    }


def _workspace_chats(db: sqlite3.Connection, path: Path) -> Iterator[Source]:
    """The chats that a workspace holds, and without files those that it only names."""
    if not databases.has(db, "ItemTable", "key value"):
        raise databases.unknown_generation(db)
    listed = cells.optional_object(_item(db, "composer.composerData"))
    named = [chat.get("composerId") for chat in as_objects(listed.get("allComposers"))]
    named += as_list(listed.get("selectedComposerIds"))
    panes = databases.key_range("workbench.panel.composerChatViewPane")
    for (pane,) in db.execute(f"SELECT value FROM ItemTable {_IN_RANGE}", panes):
        named += [found.decode() for found in _PANE_VIEW.findall(cells.as_bytes(pane))]
    yield from (Source(chat, chat) for chat in map(as_text, named) if chat)
    yield from _tabs(db, path)


def _tabs(db: sqlite3.Connection, path: Path) -> Iterator[Source]:
    data = cells.as_bytes(_item(db, "workbench.panel.aichat.view.aichat.chatdata")) or b"{}"
    try:
        chats = cells.json_object(data)
    except BadRecord:
        # Reading it fails with the cause, and the database's other chats are still listed.
        yield Source(
            f"{path.parent.name}/chatdata",
            "chatdata",
            [rows(path, TAB, data)],
            Store.TAB,
            Store.TAB.rank,
        )
        return
    for tab in as_objects(chats.get("tabs")):
        if (chat := as_text(tab.get("tabId"))) and tab.get("bubbles"):
            yield Source(
                f"{path.parent.name}/{chat}",
                chat,
                [entry(path, TAB, tab)],
                Store.TAB,
                Store.TAB.rank,
            )


def _item(db: sqlite3.Connection, key: str) -> object:
    return next(
        (row["value"] for row in databases.select(db, "ItemTable", "value", "WHERE key = ?", key)),
        None,
    )
