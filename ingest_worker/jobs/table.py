"""The table of unfinished jobs. A message on a Huey queue is only the id of one of its rows.

The table is scratch: a worker that starts makes it anew, from the request log and a listing.
"""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, TypeVar

from ingest_worker.stopping import stopped
from threadline.errors import ThreadlineError
from threadline.store.lookup import json_list

log = logging.getLogger(__name__)

T = TypeVar("T")

_SETUP = """
PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF;
PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;
"""
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    -- held: behind an older job with its key. last: until the rest of its run has ended.
    -- postponed: until the rest of its task's jobs have ended. Otherwise queued or running.
    state TEXT NOT NULL,
    run INTEGER NOT NULL,
    task TEXT NOT NULL,
    arguments BLOB NOT NULL,
    key TEXT,
    priority REAL NOT NULL,
    subject INTEGER,
    waits INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX jobs_by_key ON jobs (key);
CREATE INDEX jobs_by_run ON jobs (run, task);
CREATE INDEX jobs_postponed ON jobs (task) WHERE state = 'postponed';
CREATE TABLE failures (run INTEGER NOT NULL, kind TEXT, message TEXT, fix TEXT);
"""
_INSERT = (
    "INSERT INTO jobs (state, run, task, arguments, key, priority, subject)"
    " VALUES (?, ?, ?, ?, ?, ?, ?)"
)
_KEYS_IN_USE = "SELECT key FROM jobs WHERE key IN (SELECT value FROM json_each(?))"
# The oldest job with a key, and a run's last job once it has no other.
_FOLLOWERS = """
state IN ('held', 'last') AND id IN (
    SELECT min(id) FROM jobs WHERE key = ?1
    UNION ALL
    SELECT iif(count(*) = 1, min(id), NULL) FROM (SELECT id FROM jobs WHERE run = ?2 LIMIT 2)
) AND (state = 'last' OR id = (SELECT min(id) FROM jobs WHERE key = ?1))
"""
NO_RUN = 0


class NewJob(NamedTuple):
    task: str
    arguments: bytes = b""
    key: str | None = None
    """Jobs with the same key run one at a time, in the order in which they were added."""
    priority: float = 0
    subject: int | None = None
    """Jobs with the same key and subject that have not started take the newest one's arguments."""


class Job(NamedTuple):
    id: int
    run: int
    task: str
    arguments: bytes
    key: str | None
    waits: int
    """How often it has been postponed."""


class Due(NamedTuple):
    """A job that belongs on the broker's queue."""

    id: int
    task: str
    priority: float


class JobTable:
    """The worker calls `create`. Any other process opens the file for each transaction.

    If the file is damaged, the worker is told to stop, and its successor resumes the requests.
    """

    def __init__(self, path: Path, stopping: threading.Event) -> None:
        self._path = path
        self._stopping = stopping
        self._db: sqlite3.Connection | None = None
        self._lock = threading.Lock()

    def create(self, in_memory: bool) -> None:
        self._path.unlink(missing_ok=True)
        try:
            self._db = _created(":memory:" if in_memory else self._path)
        except sqlite3.Error:
            self._db = _created(":memory:")

    def close(self) -> None:
        with self._lock:
            if self._db:
                self._db.close()
                self._path.unlink(missing_ok=True)

    def add(self, run: int, jobs: Sequence[NewJob], last: NewJob | None = None) -> list[Due]:
        """Record jobs, and return those that can start. `last` follows all the run's others."""

        def change(db: sqlite3.Connection) -> list[Due]:
            before = db.execute("SELECT seq FROM sqlite_sequence").fetchone()[0]
            keys = {
                row[0] for row in db.execute(_KEYS_IN_USE, (json_list(job.key for job in jobs),))
            }
            rows = []
            for job in jobs:
                is_held = job.key in keys
                if is_held and job.subject is not None:
                    db.execute(
                        "UPDATE jobs SET arguments = ?"
                        " WHERE key = ? AND subject = ? AND state != 'running'",
                        (job.arguments, job.key, job.subject),
                    )
                if job.key is not None:
                    keys.add(job.key)
                rows.append(("held" if is_held else "queued", run, *job))
            if last:
                rows.append(("last" if jobs else "queued", run, *last))
            db.executemany(_INSERT, rows)
            query = "SELECT id, task, priority FROM jobs WHERE id > ? AND state = 'queued'"
            return [Due(*row) for row in db.execute(query, (before,))]

        return self._transact(change)

    def claim(self, key: str) -> Job | None:
        """Hold a key for work that no queue brought. None when a job has it."""

        def change(db: sqlite3.Connection) -> Job | None:
            if _has(db, "key = ?", key):
                return None
            row = db.execute(_INSERT, ("running", NO_RUN, *NewJob("", key=key)))
            return Job(row.lastrowid or 0, NO_RUN, "", b"", key, 0)

        return self._transact(change)

    def take(self, job_id: int, task: str) -> Job | None:
        """Mark a job as running. None for a message that is stale, repeated or forged."""
        query = (
            "UPDATE jobs SET state = 'running' WHERE id = ? AND task = ? AND state = 'queued'"
            " RETURNING id, run, task, arguments, key, waits"
        )
        rows = self._transact(lambda db: db.execute(query, (job_id, task)).fetchall())
        return Job(*rows[0]) if rows else None

    def end(self, job: Job, error: ThreadlineError | None = None) -> list[Due]:
        """Remove a job, and return those that waited for it."""

        def change(db: sqlite3.Connection) -> list[Due]:
            is_removed = db.execute("DELETE FROM jobs WHERE id = ?", (job.id,)).rowcount
            if error and is_removed and job.run != NO_RUN:
                failure = (job.run, error.kind, error.message, error.fix)
                db.execute("INSERT INTO failures VALUES (?, ?, ?, ?)", failure)
            return _queue(db, _FOLLOWERS, job.key, job.run) + _wake_postponed(db, job.task)

        return self._transact(change)

    def postpone(self, job: Job) -> list[Due]:
        def change(db: sqlite3.Connection) -> list[Due]:
            query = "UPDATE jobs SET state = 'postponed', waits = waits + 1 WHERE id = ?"
            db.execute(query, (job.id,))
            return _wake_postponed(db, job.task)

        return self._transact(change)

    def lost(self, task: str, running_here: Sequence[int] | None) -> list[Due]:
        """The jobs to queue again when the broker has none of this task's.

        With `running_here`, they include those that another process took, which may have died.
        """
        if running_here is None:
            return self._transact(lambda db: _queue(db, "task = ? AND state = 'queued'", task))
        condition = (
            "task = ? AND state IN ('queued', 'running')"
            " AND id NOT IN (SELECT value FROM json_each(?))"
        )
        return self._transact(lambda db: _queue(db, condition, task, json_list(running_here)))

    def has_key(self, key: str) -> bool:
        return self._transact(lambda db: _has(db, "key = ?", key))

    def has_task(self, run: int, task: str) -> bool:
        return self._transact(lambda db: _has(db, "run = ? AND task = ?", run, task))

    def count(self, run: int, task: str) -> int:
        query = "SELECT count(*) FROM jobs WHERE run = ? AND task = ?"
        return int(self._transact(lambda db: db.execute(query, (run, task)).fetchone()[0]))

    def tasks(self) -> list[str]:
        query = "SELECT DISTINCT task FROM jobs WHERE task != ''"
        return self._transact(lambda db: [row[0] for row in db.execute(query)])

    def take_failures(self, run: int) -> list[ThreadlineError]:
        query = "DELETE FROM failures WHERE run = ? RETURNING kind, message, fix"
        rows = self._transact(lambda db: db.execute(query, (run,)).fetchall())
        return [ThreadlineError(*row) for row in rows]

    def cancel(self, run: int) -> None:
        """Drop a run's jobs. No other run may be waiting for their keys."""
        self._transact(lambda db: db.execute("DELETE FROM jobs WHERE run = ?", (run,)).rowcount)

    def _transact(self, change: Callable[[sqlite3.Connection], T]) -> T:
        with self._lock:
            if not self._db:
                with closing(_connect(f"{self._path.as_uri()}?mode=rw")) as db:
                    return _committed(db, change)
            try:
                return _committed(self._db, change)
            except sqlite3.OperationalError as error:
                # On a full disk the jobs must still end, so that their caller hears of it.
                log.warning("The jobs are kept in memory from now on: %s", error)
                memory = _connect(":memory:")
                self._db.backup(memory)
                self._db.close()
                self._db = memory
                self._path.unlink(missing_ok=True)
                return _committed(memory, change)
            except sqlite3.DatabaseError as error:
                log.warning("The job table is damaged, so the worker stops: %s", error)
                self._stopping.set()
                raise stopped() from None


def _connect(address: str) -> sqlite3.Connection:
    db = sqlite3.connect(
        address, timeout=30, isolation_level=None, check_same_thread=False, uri=True
    )
    db.executescript(_SETUP)
    return db


def _created(place: Path | str) -> sqlite3.Connection:
    db = _connect(place.as_uri() if isinstance(place, Path) else place)
    db.executescript(_SCHEMA)
    # Ids start above an earlier worker's, whose jobs another process may still be running.
    db.execute("INSERT INTO sqlite_sequence VALUES ('jobs', ?)", (time.time_ns() // 1000,))
    return db


def _committed(db: sqlite3.Connection, change: Callable[[sqlite3.Connection], T]) -> T:
    db.execute("BEGIN IMMEDIATE")
    with db:
        return change(db)


def _has(db: sqlite3.Connection, condition: str, *values: object) -> bool:
    return bool(db.execute(f"SELECT 1 FROM jobs WHERE {condition} LIMIT 1", values).fetchone())


def _queue(db: sqlite3.Connection, condition: str, *values: object) -> list[Due]:
    query = f"UPDATE jobs SET state = 'queued' WHERE {condition} RETURNING id, task, priority"
    return [Due(*row) for row in db.execute(query, values).fetchall()]


def _wake_postponed(db: sqlite3.Connection, task: str) -> list[Due]:
    postponed = "state = 'postponed' AND task = ?"
    if not _has(db, postponed, task) or _has(
        db, "task = ? AND state IN ('queued', 'running')", task
    ):
        return []
    return _queue(db, postponed, task)
