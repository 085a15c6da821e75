"""Keeps what `cost` reads: each session's tokens, its models' list prices, and its quotas."""

import sqlite3
from importlib.util import find_spec
from pathlib import Path

import msgspec

from ingest_worker.provider_kit.batch import Facts
from threadline.store import price_lists
from threadline.store.charges import COLUMNS, KINDS, Cut, by_quarter

_KEY = ("at", "session", *KINDS)
_COUNT = by_quarter("session = ?")


def update(db: sqlite3.Connection, session: int) -> None:
    """Write only the rows that changed, which after an append are the last one or two."""
    query = f"SELECT {', '.join(COLUMNS)} FROM session_charges WHERE session = ?"
    before = {tuple(row) for row in db.execute(query, (session,))}
    after = {tuple(row) for row in db.execute(_COUNT, (session,))}
    its_row = " AND ".join(f"{name} = ?" for name in _KEY)
    db.executemany(
        f"DELETE FROM session_charges WHERE {its_row}", [row[: len(_KEY)] for row in before - after]
    )
    added = after - before
    db.executemany(f"INSERT INTO session_charges VALUES ({', '.join('?' * len(COLUMNS))})", added)
    for model in {row[COLUMNS.index("model")] for row in added}:
        _copy_prices(db, model)


def renew_prices(db: sqlite3.Connection) -> None:
    """Copy every model's prices again if genai-prices has changed, without importing it to see."""
    package = find_spec("genai_prices")
    assert package and package.origin
    file = Path(package.origin).stat()
    stamp = f"{file.st_size}:{file.st_mtime_ns}"
    if db.execute("SELECT 1 FROM meta WHERE name = 'prices' AND value = ?", (stamp,)).fetchone():
        return
    db.execute("DELETE FROM price_lists")
    query = "SELECT DISTINCT model FROM charges WHERE cut = ?"
    for (model,) in db.execute(query, (Cut.BLOCK_AND_REPO.number,)).fetchall():
        _copy_prices(db, model)
    db.execute("INSERT OR REPLACE INTO meta VALUES ('prices', ?)", (stamp,))


def note_quotas(db: sqlite3.Connection, session: int, facts: Facts) -> None:
    db.execute("DELETE FROM quotas WHERE session = ?", (session,))
    db.executemany(
        "INSERT OR REPLACE INTO quotas VALUES (?, ?, ?, ?, ?, ?, ?)",
        [(session, *msgspec.structs.astuple(quota)) for quota in facts.quotas if quota.seen_at],
    )


def _copy_prices(db: sqlite3.Connection, model: str) -> None:
    if price_lists.stored(db, model) is None:
        prices = msgspec.json.encode(price_lists.published(model))
        db.execute(
            "INSERT OR REPLACE INTO price_lists VALUES (?, ?)", (price_lists.key_of(model), prices)
        )
