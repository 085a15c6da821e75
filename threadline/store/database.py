"""Opens history.db."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from threadline.errors import ThreadlineError
from threadline.store.migrations import migrate, version_of
from threadline.store.schema import MIGRATIONS
from threadline.store.sqlite_files import FULL_SYNC, open_read_only


def open_for_writing(path: Path) -> sqlite3.Connection:
    """Create or migrate the store. The caller holds the writer's lock."""
    if not path.exists():
        path.touch(mode=0o600)
    db = sqlite3.connect(
        path, timeout=30, isolation_level=None, check_same_thread=False, cached_statements=256
    )
    try:
        # A newer file is refused before anything is written to it.
        version_of(db, path, MIGRATIONS)
        # The system caches the file too, so a larger cache costs memory and saves no time.
        db.executescript(
            "PRAGMA page_size = 4096; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "PRAGMA foreign_keys = ON; PRAGMA secure_delete = FAST; PRAGMA cache_size = -4000;"
            "PRAGMA journal_size_limit = 33554432;" + FULL_SYNC
        )
        migrate(db, path, MIGRATIONS)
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
            version = version_of(db, path, MIGRATIONS)
            if version == len(MIGRATIONS):
                yield db
                return
            if version:
                raise ThreadlineError(
                    "old_format",
                    f"{path} is in an older format.",
                    "Run `threadline scan` to upgrade it.",
                )
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        migrate(db, path, MIGRATIONS)
        db.row_factory = sqlite3.Row
        yield db


def meta(db: sqlite3.Connection, name: str) -> str:
    return str(db.execute("SELECT value FROM meta WHERE name = ?", (name,)).fetchone()[0])


def last_id(db: sqlite3.Connection, table: str) -> int:
    """The highest id that a table ever gave out."""
    row = db.execute("SELECT seq FROM sqlite_sequence WHERE name = ?", (table,)).fetchone()
    return int(row[0]) if row else 0
