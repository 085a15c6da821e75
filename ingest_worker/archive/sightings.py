"""Searches the events for secrets, and records where each was seen. No value is recorded."""

import sqlite3
from collections.abc import Iterator
from typing import Any

import msgspec

from ingest_worker.archive.connection import Archive
from threadline.redaction.findings import Finding, findings
from threadline.redaction.scrubbed import secret_id
from threadline.store import blobs, secrets
from threadline.store.database import last_id, meta, snapshot

_PAGE = 500
_NEW = "SELECT event, data FROM bodies WHERE event > ? ORDER BY event LIMIT ?"
_REVISED = "SELECT event, data FROM secret_rechecks JOIN bodies USING (event) LIMIT ?"


def examine_some(archive: Archive) -> int:
    """Search the next events, and return how many are left. Only one caller may do so at a time."""
    with snapshot(archive.path) as db:
        key, position = secrets.key_of(db), int(meta(db, "secrets_examined"))
        new = db.execute(_NEW, (position, _PAGE)).fetchall()
        position = new[-1][0] if len(new) == _PAGE else last_id(db, "events")
        events = new + db.execute(_REVISED, (_PAGE,)).fetchall()
    # The search is slow, so it holds no lock.
    found = [(event, data, list(_in_body(data))) for event, data in events]
    with archive.transaction(small=True) as db:
        for event, data, in_event in found:
            current = db.execute("SELECT data FROM bodies WHERE event = ?", (event,)).fetchone()
            if current and current[0] == data:
                _record(db, key, event, in_event)
            elif current:
                db.execute("INSERT OR IGNORE INTO secret_rechecks VALUES (?)", (event,))
        # Only a damaged store has these, which would otherwise stay unsearched for ever.
        db.execute("DELETE FROM secret_rechecks WHERE event NOT IN (SELECT event FROM bodies)")
        db.execute("UPDATE meta SET value = ? WHERE name = 'secrets_examined'", (position,))
        return secrets.unexamined_events(db)


def value_of(db: sqlite3.Connection, secret: str) -> str | None:
    """Read a secret from an event that holds it."""
    key = secrets.key_of(db)
    query = "SELECT data FROM sightings JOIN bodies USING (event) WHERE secret = ?"
    for (data,) in db.execute(query, (secret,)):
        for finding in _in_body(data):
            if secret_id(key, finding.identity) == secret:
                return finding.value
    return None


def _record(db: sqlite3.Connection, key: bytes, event: int, found: list[Finding]) -> None:
    db.execute("DELETE FROM secret_rechecks WHERE event = ?", (event,))
    db.execute("DELETE FROM sightings WHERE event = ?", (event,))
    db.executemany(
        "INSERT OR IGNORE INTO sightings VALUES (?, ?, ?, ?, ?)",
        [
            (event, secret_id(key, one.identity), one.kind, one.preview, one.is_sure)
            for one in sorted(found, key=lambda one: not one.is_sure)
        ],
    )


def _in_body(data: bytes) -> Iterator[Finding]:
    try:
        body = blobs.unpack_body(data)
    except blobs.UNREADABLE:
        return  # `db check` reports it.
    yield from findings(body.text)
    for text in set(_texts(msgspec.to_builtins([body.tool, body.attachments, body.reply_to]))):
        if text not in body.text:
            yield from findings(text)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
