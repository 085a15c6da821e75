"""The worker's one connection to history.db."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from threadline.store.database import open_for_writing


class Archive:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._db = open_for_writing(path)
        self._lock = threading.Lock()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            self._db.execute("BEGIN IMMEDIATE")
            try:
                yield self._db
                self._db.commit()
            except BaseException:
                self._db.rollback()
                raise

    def shrink_log(self, patience_ms: int = 100) -> bool:
        """Empty the WAL, which also syncs it to disk. False when a reader still needs it."""
        with self._lock:
            self._db.execute(f"PRAGMA busy_timeout = {patience_ms}")
            busy = self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            self._db.execute("PRAGMA busy_timeout = 30000")
        return not busy

    def vacuum(self) -> None:
        with self._lock:
            self._db.execute("VACUUM")

    def close(self) -> None:
        with self._lock:
            self._db.close()


def reindex_later(db: sqlite3.Connection, document: int) -> None:
    db.execute("INSERT INTO index_changes (document) VALUES (?)", (document,))
