"""work.db: the person's own work. It holds ids and notes; what sessions said stays in the archive."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from threadline.config.data_dir import DataDir
from threadline.store.checks import databases
from threadline.store.migrations import migrate, version_of
from threadline.store.sqlite_files import FULL_SYNC, open_read_only
from threadline.system.clock import now
from threadline.v1.maintenance_pb2 import Damage

_FIRST = """
CREATE TABLE migrations (name TEXT PRIMARY KEY, applied_at INTEGER NOT NULL);
CREATE TABLE threads (
    id TEXT PRIMARY KEY,
    repo TEXT NOT NULL,
    worktree TEXT NOT NULL,
    branch TEXT NOT NULL,
    remote TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'open',     -- or closed, or archived
    title TEXT NOT NULL DEFAULT '',
    goal TEXT NOT NULL DEFAULT '',
    summary TEXT NOT NULL DEFAULT '',
    next TEXT NOT NULL DEFAULT '',
    summary_is_derived INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL
);
CREATE TABLE members (session TEXT PRIMARY KEY, thread TEXT NOT NULL REFERENCES threads);
CREATE INDEX members_by_thread ON members (thread);
CREATE TABLE leases (
    thread TEXT PRIMARY KEY REFERENCES threads,
    agent TEXT NOT NULL,
    token TEXT NOT NULL,
    acquired_at INTEGER NOT NULL,
    renewed_at INTEGER NOT NULL,
    seconds INTEGER NOT NULL
);
-- A session that was given a handoff continues these sessions, in a thread or not.
CREATE TABLE handoffs (id TEXT NOT NULL, session TEXT NOT NULL, PRIMARY KEY (id, session)) WITHOUT ROWID;
-- Launches whose session has not been seen yet.
CREATE TABLE pending (
    thread TEXT NOT NULL REFERENCES threads,
    agent TEXT NOT NULL,
    handoff TEXT NOT NULL,
    session TEXT NOT NULL,                  -- empty unless the agent lets its caller choose the id
    token TEXT NOT NULL,
    created_at INTEGER NOT NULL
);
-- Sessions that a hook told of earlier work.
CREATE TABLE greeted (
    session TEXT PRIMARY KEY,
    thread TEXT NOT NULL,                   -- empty when that work is in none
    handoff TEXT NOT NULL,
    has_rival INTEGER NOT NULL,             -- it was told of other work too, so "continue" does not say which
    at INTEGER NOT NULL,
    state TEXT NOT NULL,                    -- provisional, continued or unrelated
    events_seen INTEGER NOT NULL
);
CREATE TABLE firings (
    id INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    agent TEXT NOT NULL,
    event TEXT NOT NULL,
    session TEXT NOT NULL,
    characters INTEGER NOT NULL,
    test INTEGER NOT NULL
);
CREATE INDEX firings_by_agent ON firings (agent);
CREATE TRIGGER firings_stay BEFORE DELETE ON firings BEGIN SELECT raise(ABORT, 'evidence is append-only'); END;
CREATE TRIGGER firings_stand BEFORE UPDATE ON firings BEGIN SELECT raise(ABORT, 'evidence is append-only'); END;
CREATE TABLE activity (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    thread TEXT NOT NULL REFERENCES threads,
    at INTEGER NOT NULL,
    kind TEXT NOT NULL,
    message TEXT NOT NULL
);
CREATE INDEX activity_by_thread ON activity (thread);
CREATE TABLE checkpoints (
    id TEXT PRIMARY KEY,
    thread TEXT NOT NULL REFERENCES threads,
    summary_is_derived INTEGER NOT NULL,
    data BLOB NOT NULL                      -- a threadline.v1.Checkpoint
);
-- The repositories that opted in to a brain.
CREATE TABLE brains (repo TEXT PRIMARY KEY);
CREATE TABLE tasks (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    repo TEXT NOT NULL,
    remote TEXT NOT NULL,
    title TEXT NOT NULL,
    details TEXT NOT NULL,
    opened_by TEXT NOT NULL,
    recipient TEXT NOT NULL,
    target TEXT NOT NULL,
    created_at INTEGER NOT NULL
);
CREATE TABLE task_events (
    seq INTEGER PRIMARY KEY,
    task TEXT NOT NULL REFERENCES tasks (id),
    at INTEGER NOT NULL,
    kind TEXT NOT NULL,
    actor TEXT NOT NULL,
    text TEXT NOT NULL,
    state TEXT NOT NULL,                    -- from here on, the task as the event left it
    holder TEXT NOT NULL,
    verdict TEXT NOT NULL,
    proposal BLOB NOT NULL,                 -- a threadline.v1.Proposal, or empty
    fingerprint BLOB NOT NULL               -- a threadline.v1.Fingerprint
);
CREATE INDEX task_events_by_task ON task_events (task);
CREATE TABLE board (
    seq INTEGER PRIMARY KEY,
    repo TEXT NOT NULL,
    remote TEXT NOT NULL,
    at INTEGER NOT NULL,
    author TEXT NOT NULL,
    recipient TEXT NOT NULL,
    task TEXT NOT NULL,                     -- empty when it is about none
    text TEXT NOT NULL
);
CREATE TRIGGER tasks_stay BEFORE DELETE ON tasks BEGIN SELECT raise(ABORT, 'tasks are append-only'); END;
CREATE TRIGGER tasks_stand BEFORE UPDATE ON tasks BEGIN SELECT raise(ABORT, 'tasks are append-only'); END;
CREATE TRIGGER task_events_stay BEFORE DELETE ON task_events BEGIN SELECT raise(ABORT, 'tasks are append-only'); END;
CREATE TRIGGER task_events_stand BEFORE UPDATE ON task_events BEGIN SELECT raise(ABORT, 'tasks are append-only'); END;
CREATE TRIGGER board_stays BEFORE DELETE ON board BEGIN SELECT raise(ABORT, 'the board is append-only'); END;
CREATE TRIGGER board_stands BEFORE UPDATE ON board BEGIN SELECT raise(ABORT, 'the board is append-only'); END;
"""
MIGRATIONS = [("0001_first", _FIRST)]


@contextmanager
def opened(data: DataDir) -> Iterator[sqlite3.Connection]:
    """Opens work.db itself. For a call that writes."""
    try:
        data.create()
        db = _connect(data)
    except (OSError, sqlite3.OperationalError):
        # In a read-only data directory, as in an agent's sandbox, the call works up to its first write.
        db = _copy(data)
        db.execute("PRAGMA query_only = ON")
    db.row_factory = sqlite3.Row
    with closing(db):
        yield db


@contextmanager
def copied(data: DataDir) -> Iterator[sqlite3.Connection]:
    """Opens a copy of work.db.

    For a call that reads. It is in memory, so whatever the call works out never reaches the file,
    nor makes one.
    """
    if data.restoring.exists():
        with suppress(OSError):  # A killed restore may have replaced only one of the two databases.
            data.create()
    with closing(_copy(data)) as db:
        db.row_factory = sqlite3.Row
        yield db


def damage(data: DataDir) -> list[Damage]:
    found: list[Damage] = []
    if data.work.exists():
        with (
            databases.noting_corruption(data.work, found),
            open_read_only(data.work, ours=True) as db,
        ):
            version_of(db, data.work, MIGRATIONS)
            db.execute("BEGIN")
            found += databases.corruption(db, data.work) or databases.orphans(db, data.work)
    return found


@contextmanager
def writing(db: sqlite3.Connection) -> Iterator[None]:
    """Holds the write lock from its start, so that what is read inside it is still true at the commit."""
    db.execute("BEGIN IMMEDIATE")
    try:
        yield
        db.commit()
    except BaseException:
        db.rollback()
        raise


def note(
    db: sqlite3.Connection, thread: str, kind: str, message: str, at: int | None = None
) -> None:
    """Adds a line to a thread's activity.

    `at` is for something that happened before it was noticed.
    """
    at = now() if at is None else min(at, now())
    db.execute(
        "INSERT INTO activity (thread, at, kind, message) VALUES (?, ?, ?, ?)",
        (thread, at, kind, message),
    )
    db.execute("UPDATE threads SET updated_at = max(updated_at, ?) WHERE id = ?", (at, thread))


def _connect(data: DataDir) -> sqlite3.Connection:
    db = sqlite3.connect(data.work, timeout=30, isolation_level=None)
    try:
        # A newer file is refused before anything is written to it.
        version_of(db, data.work, MIGRATIONS)
        # Never WAL, even if another program chose it. Writes are few, and a plain journal leaves no forgotten text
        # behind. It also has no checkpoints: each write is wholly under SQLite's one exclusive lock.
        db.execute("PRAGMA journal_mode = DELETE")
        db.executescript(FULL_SYNC)
        db.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;")
        migrate(db, data.work, MIGRATIONS)
    except BaseException:
        db.close()
        raise
    return db


def _copy(data: DataDir) -> sqlite3.Connection:
    db = sqlite3.connect(":memory:", isolation_level=None)
    try:
        if data.work.exists():
            with open_read_only(data.work, ours=True) as stored:
                stored.backup(db)
        migrate(db, data.work, MIGRATIONS)
    except BaseException:
        db.close()
        raise
    return db
