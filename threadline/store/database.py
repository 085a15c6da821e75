"""Opens history.db."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from threadline.errors import ThreadlineError
from threadline.sqlite_files import open_read_only
from threadline.store.schema import MIGRATIONS


def open_for_writing(path: Path) -> sqlite3.Connection:
    """Create or migrate the store. The caller holds the writer's lock."""
    if not path.exists():
        path.touch(mode=0o600)
    db = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
    try:
        version = _version(db, path)
        db.executescript(
            "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "PRAGMA foreign_keys = ON; PRAGMA secure_delete = FAST; PRAGMA cache_size = -16000;"
            "PRAGMA journal_size_limit = 33554432;"
        )
        _migrate(db, version)
    except BaseException:
        db.close()
        raise
    db.row_factory = sqlite3.Row
    return db


@contextmanager
def snapshot(path: Path) -> Iterator[sqlite3.Connection]:
    """One consistent view of the store, which takes no lock and writes nothing.

    A store that does not exist yet reads as an empty one.
    """
    if path.exists():
        with open_read_only(path, ours=True) as db:
            db.execute("BEGIN")
            version = _version(db, path)
            if version == len(MIGRATIONS):
                yield db
                return
            if version:
                raise ThreadlineError(
                    "old_format", f"{path} is in an older format.", "Run `threadline scan` to upgrade it."
                )
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        _migrate(db, 0)
        db.row_factory = sqlite3.Row
        yield db


def meta(db: sqlite3.Connection, name: str) -> str:
    return str(db.execute("SELECT value FROM meta WHERE name = ?", (name,)).fetchone()[0])


def last_id(db: sqlite3.Connection, table: str) -> int:
    """The highest id that a table ever gave out."""
    row = db.execute("SELECT seq FROM sqlite_sequence WHERE name = ?", (table,)).fetchone()
    return int(row[0]) if row else 0


def now() -> int:
    return time.time_ns() // 1_000_000


def _version(db: sqlite3.Connection, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise ThreadlineError(
            "newer_format",
            f"{path} is format {version}, written by a newer threadline; this one reads up to {len(MIGRATIONS)}.",
            "Upgrade threadline.",
        )
    return version


def _migrate(db: sqlite3.Connection, version: int) -> None:
    for number, (name, script) in enumerate(MIGRATIONS[version:], version + 1):
        # executescript would commit a transaction begun outside it.
        db.executescript(
            f"BEGIN IMMEDIATE; {script}; INSERT INTO migrations VALUES ('{name}', {now()});"
            f"PRAGMA user_version = {number}; COMMIT;"
        )
