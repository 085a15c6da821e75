"""One writer for each thread.

Every function here that changes a lease runs inside the caller's write transaction.
"""

import secrets
import sqlite3
from collections.abc import Iterable

from continuity_service.history import updated
from continuity_service.work_db import note
from threadline.errors import ThreadlineError
from threadline.system.clock import now, timestamp
from threadline.text import count
from threadline.v1 import continuity_pb2 as pb
from threadline.v1.history_pb2 import Session

SECONDS = 15 * 60


def current(db: sqlite3.Connection, thread: str, sessions: Iterable[Session]) -> pb.Lease | None:
    """A thread's lease, unless it has run out.

    The holder's own work in the thread renews it too, since a command run by hand has no launcher
    to do so.
    """
    if not (row := db.execute("SELECT * FROM leases WHERE thread = ?", (thread,)).fetchone()):
        return None
    worked = (min(updated(one), now()) for one in sessions if one.provider == row["agent"])
    expires = max([row["renewed_at"], *worked]) + 1000 * row["seconds"]
    if expires <= now():
        return None
    return pb.Lease(
        agent=row["agent"], acquired_at=timestamp(row["acquired_at"]), expires_at=timestamp(expires)
    )


def check(db: sqlite3.Connection, thread: pb.Thread, leaving: str) -> pb.Lease | None:
    """Refuses unless the lease is free or belongs to the agent that the work is leaving."""
    lease = current(db, thread.id, thread.sessions)
    if lease and lease.agent != leaving:
        minutes = -(-(lease.expires_at.ToMilliseconds() - now()) // 60_000)
        message = (
            f"Thread {thread.id} is held by {lease.agent}, for {count(minutes, 'more minute')}"
            " unless it is renewed."
        )
        raise ThreadlineError(
            "leased", message, f"Finish with {lease.agent} first, or add --steal to take over."
        )
    return lease


def take(
    db: sqlite3.Connection,
    thread: pb.Thread,
    agent: str,
    leaving: str,
    steal: bool,
    seconds: int = 0,
) -> str:
    held = current(db, thread.id, thread.sessions) if steal else check(db, thread, leaving)
    token = secrets.token_hex(12)
    db.execute(
        "INSERT OR REPLACE INTO leases VALUES (?, ?, ?, ?, ?, ?)",
        (thread.id, agent, token, now(), now(), seconds or SECONDS),
    )
    if not held:
        note(db, thread.id, "lease_acquired", f"{agent} took the lease.")
    elif held.agent == leaving:
        note(db, thread.id, "lease_transferred", f"The lease went from {held.agent} to {agent}.")
    else:
        note(db, thread.id, "lease_stolen", f"{agent} took the lease from {held.agent}.")
    return token


def renew(db: sqlite3.Connection, thread: str, token: str) -> None:
    if not db.execute(
        "UPDATE leases SET renewed_at = ? WHERE thread = ? AND token = ?", (now(), thread, token)
    ).rowcount:
        message = f"That token no longer holds the lease on thread {thread}."
        raise ThreadlineError(
            "lease_lost", message, f"`threadline thread activity {thread}` shows what happened."
        )


def release(db: sqlite3.Connection, thread: pb.Thread, token: str, steal: bool) -> None:
    row = db.execute("SELECT * FROM leases WHERE thread = ?", (thread.id,)).fetchone()
    if not row:
        return
    is_own = row["token"] == token
    if not (is_own or steal):
        check(db, thread, leaving="")
    db.execute("DELETE FROM leases WHERE thread = ?", (thread.id,))
    kind, how = (
        ("lease_stolen", "was released by force")
        if steal and not is_own
        else ("lease_released", "was released")
    )
    note(db, thread.id, kind, f"The lease of {row['agent']} {how}.")
