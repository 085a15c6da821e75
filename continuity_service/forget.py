"""Deletes from work.db what was derived from forgotten sessions, and all that a forgotten
repository had.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from continuity_service import places
from continuity_service.threads import checkpoints
from threadline.store.lookup import EACH, json_list
from threadline.v1 import continuity_pb2 as pb
from threadline.v1.work_pb2 import Place

_OF_A_THREAD = ("members", "leases", "pending", "activity", "checkpoints", "greeted")


def forget(db: sqlite3.Connection, request: pb.ForgetDerivedRequest) -> pb.ForgetDerivedResponse:
    """The caller holds a transaction."""
    sessions = json_list(request.sessions)
    handoffs = db.execute(f"SELECT DISTINCT id FROM handoffs WHERE session IN {EACH}", (sessions,))
    response = pb.ForgetDerivedResponse(handoff_ids=[row[0] for row in handoffs])
    response.brains.extend(row[0] for row in db.execute("SELECT repo FROM brains"))
    threads, tasks, notes = (
        _owned(db, table, request.repositories) for table in ("threads", "tasks", "board")
    )
    response.thread_count = len(threads)
    response.task_count = len(tasks)
    response.note_count = len(notes)
    if request.dry_run:
        return response
    for thread in _threads_that_held(db, request.sessions):
        checkpoints.clear_derived_summaries(db, thread)
    for table in _OF_A_THREAD:
        owned = f"SELECT id FROM threads WHERE rowid IN {EACH}"
        db.execute(f"DELETE FROM {table} WHERE thread IN ({owned})", (json_list(threads),))
    db.execute(f"DELETE FROM threads WHERE rowid IN {EACH}", (json_list(threads),))
    if tasks or notes:
        with _deletions_allowed(db):
            owned = f"SELECT id FROM tasks WHERE rowid IN {EACH}"
            db.execute(f"DELETE FROM task_events WHERE task IN ({owned})", (json_list(tasks),))
            db.execute(f"DELETE FROM tasks WHERE rowid IN {EACH}", (json_list(tasks),))
            db.execute(f"DELETE FROM board WHERE rowid IN {EACH}", (json_list(notes),))
    return response


def _threads_that_held(db: sqlite3.Connection, sessions: Sequence[str]) -> set[str]:
    """The threads that these sessions are or were in.

    A summary outlasts a session's move to another thread, of which only the activity log tells.
    """
    forgotten = set(sessions)
    held = {
        thread
        for session, thread in db.execute("SELECT session, thread FROM members")
        if session in forgotten
    }
    for thread, message in db.execute(
        "SELECT thread, message FROM activity WHERE kind = 'detached'"
    ):
        if message.partition(" ")[0] in forgotten:
            held.add(thread)
    return held


def _owned(db: sqlite3.Connection, table: str, repositories: Sequence[Place]) -> list[int]:
    def is_theirs(repo: str, remote: str) -> bool:
        for place in repositories:
            if places.is_same(repo, place.repo) or (
                place.remote and places.is_same(remote, place.remote)
            ):
                return True
        return False

    rows = db.execute(f"SELECT rowid, repo, remote FROM {table}") if repositories else []
    return [number for number, repo, remote in rows if is_theirs(repo, remote)]


@contextmanager
def _deletions_allowed(db: sqlite3.Connection) -> Iterator[None]:
    """Lifts the guards on the tasks' logs and the board.

    Triggers keep these tables append-only. They are absent only inside the caller's transaction.
    """
    query = (
        "SELECT name, sql FROM sqlite_master WHERE name IN ('tasks_stay', 'task_events_stay',"
        " 'board_stays')"
    )
    triggers = db.execute(query).fetchall()
    for name, _ in triggers:
        db.execute(f"DROP TRIGGER {name}")
    yield
    for _, definition in triggers:
        db.execute(definition)
