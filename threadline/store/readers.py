"""Keeps read connections to history.db between calls. A new one parses the schema, which takes longer than a search."""

import sqlite3
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from threadline.store.database import snapshot
from threadline.store.schema import MIGRATIONS

_MOST_KEPT = 2


class Readers:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._idle: list[tuple[int, sqlite3.Connection]] = []

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Connection]:
        """As `database.snapshot`, which also handles every unusual state. Make no temporary table or view on it."""
        if not (taken := self._take()):
            with snapshot(self._path) as db:
                yield db
            return
        try:
            yield taken[1]
        except BaseException:
            taken[1].close()  # Its traceback may hold a cursor, and so the transaction.
            raise
        taken[1].rollback()
        if len(self._idle) < _MOST_KEPT:
            self._idle.append(taken)
        else:
            taken[1].close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[1].close()

    def _take(self) -> tuple[int, sqlite3.Connection] | None:
        db = None
        with suppress(OSError, sqlite3.Error):
            inode = self._path.stat().st_ino
            db = self._kept(inode) or self._open()
            db.execute("BEGIN")
            if db.execute("PRAGMA user_version").fetchone()[0] == len(MIGRATIONS):
                return inode, db
        if db:
            db.close()
        return None

    def _kept(self, inode: int) -> sqlite3.Connection | None:
        with suppress(IndexError):
            while (kept := self._idle.pop())[0] != inode:
                kept[1].close()
            return kept[1]
        return None

    def _open(self) -> sqlite3.Connection:
        uri = f"{self._path.absolute().as_uri()}?mode=ro"
        db = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
        db.row_factory = sqlite3.Row
        if sys.platform != "win32":  # There a mapped file cannot shrink.
            db.execute(f"PRAGMA mmap_size = {1 << 40}")  # Spares copying 16 KB for each row that is looked up.
        return db
