"""What history.db keeps about secrets, and the overwriting of values in a database's columns."""

import sqlite3
from collections.abc import Collection, Iterable

import zstandard

from threadline.redaction.scrubbed import Scrubbed
from threadline.store import blobs
from threadline.store.database import last_id, meta


def key_of(db: sqlite3.Connection) -> bytes:
    return bytes.fromhex(meta(db, "secret_key"))


def scrubbed_values(db: sqlite3.Connection) -> Scrubbed:
    """Every value that was scrubbed from this archive. Ask it whether a text is free of them."""
    records = [Scrubbed.decode(row[0]) for row in db.execute("SELECT record FROM scrubbed")]
    return Scrubbed(key_of(db), [one for record in records for one in record.spellings])


def unexamined_events(db: sqlite3.Connection) -> int:
    """At most how many events have not been searched for secrets as they now are."""
    revised: int = db.execute("SELECT count(*) FROM secret_rechecks").fetchone()[0]
    return revised + last_id(db, "events") - int(meta(db, "secrets_examined"))


def examine_again(db: sqlite3.Connection, events: Iterable[int]) -> None:
    """Have events whose bodies changed searched for secrets once more."""
    examined = int(meta(db, "secrets_examined"))
    db.executemany(
        "INSERT OR IGNORE INTO secret_rechecks VALUES (?)",
        [(event,) for event in events if event <= examined],
    )


def clean_blob(scrubbed: Scrubbed, data: bytes) -> bytes:
    """A stored value, compressed or not. It is returned as it was if it is clean."""
    if not data.startswith(zstandard.FRAME_HEADER):
        return scrubbed.clean_packed(data)
    try:
        plain = blobs.decompress(data)
    except blobs.UNREADABLE:
        return data
    cleaned = scrubbed.clean_packed(plain)
    return data if cleaned == plain else blobs.compress(cleaned)


def clean_tables(db: sqlite3.Connection, scrubbed: Scrubbed, but: Collection[str] = ()) -> None:
    """Overwrite the values in every column of text or bytes, so that no new table is missed."""
    columns = db.execute(
        "SELECT tables.name, columns.name"
        " FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns"
        " WHERE tables.type = 'table' AND columns.type IN ('TEXT', 'BLOB')"
    ).fetchall()
    for table, column in columns:
        if table in but:
            continue
        changes: list[tuple[str | bytes, str | bytes]] = []
        for (value,) in db.execute(f'SELECT DISTINCT "{column}" FROM "{table}"'):
            if isinstance(value, str) and scrubbed.is_in(value):
                changes.append((scrubbed.clean_text(value), value))
            elif isinstance(value, bytes) and (cleaned := clean_blob(scrubbed, value)) != value:
                changes.append((cleaned, value))
        db.executemany(
            f'UPDATE OR REPLACE "{table}" SET "{column}" = ? WHERE "{column}" = ?', changes
        )
