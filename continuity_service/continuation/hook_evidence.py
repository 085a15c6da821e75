"""The evidence that hooks fire.

Anyone can run a hook by hand, so it counts only if the archive bears it out.
"""

import sqlite3

from continuity_service.history import History, updated
from threadline.system.clock import now, timestamp
from threadline.text import one_line
from threadline.v1 import hooks_pb2 as pb
from threadline.v1.history_pb2 import Session
from threadline.v1.search_pb2 import ListSessionsRequest, SessionFilter

_FIRINGS_READ = 500
_SESSIONS_READ = 20
# A start fires just before the events that follow it, and a resumed session's own clock may lag a
# little.
_SLACK_MS = 60_000


def record(db: sqlite3.Connection, firing: pb.Firing) -> None:
    names = (one_line(text, 250) for text in (firing.agent, firing.event, firing.session_id))
    db.execute(
        "INSERT INTO firings VALUES (NULL, ?, ?, ?, ?, ?, ?)",
        (now(), *names, firing.characters, firing.test),
    )


def weigh(
    db: sqlite3.Connection, history: History, declared: pb.Declaration, confined: bool
) -> pb.Evidence:
    query = "SELECT * FROM firings WHERE agent = ? ORDER BY id DESC LIMIT ?"
    rows = db.execute(query, (declared.agent, _FIRINGS_READ)).fetchall()
    sessions = {
        one.id: one for one in history.sessions({row["session"] for row in rows if not row["test"]})
    }
    if confined:
        rows = [row for row in rows if row["session"] in sessions]
    # A session may lie idle for any time before it ends, so its start vouches for its other
    # firings.
    started = {row["session"] for row in rows if _shows_running(row, sessions.get(row["session"]))}
    live = [row for row in rows if row["session"] in started and not row["test"]]
    last = {row["event"]: row for row in reversed(live)}
    evidence = pb.Evidence(
        agent=declared.agent, effective=pb.EFFECT_OFF, test_runs=len(rows) - len(live)
    )
    for event, row in sorted(last.items(), key=lambda entry: entry[1]["at"]):
        evidence.observed.add(
            agent=row["agent"],
            event=event,
            session_id=row["session"],
            characters=row["characters"],
            at=timestamp(row["at"]),
        )
    if declared.hooks:
        evidence.effective = pb.EFFECT_WORKING if live else pb.EFFECT_UNPROVEN
        latest = _latest_start(history, declared)
        if latest and all(
            row["session"] != latest.id and row["at"] < _start(latest) for row in live
        ):
            evidence.effective, evidence.silent_session_id = pb.EFFECT_SILENT, latest.id
    return evidence


def _shows_running(row: sqlite3.Row, session: Session | None) -> bool:
    is_start = row["event"] in ("start", "turn") and not row["test"]
    return bool(session and is_start and row["at"] <= updated(session) + _SLACK_MS)


def _latest_start(history: History, declared: pb.Declaration) -> Session | None:
    """The agent's session that started last.

    Of the sessions that began after the hooks were put in place.
    """
    wanted = SessionFilter(providers=[declared.agent], since=declared.since)
    sessions = history.page(ListSessionsRequest(filter=wanted, limit=_SESSIONS_READ)).sessions
    later = (
        one
        for one in sessions
        if _start(one) > declared.since.ToMilliseconds() and one.prompt_count
    )
    return max(later, key=_start, default=None)


def _start(session: Session) -> int:
    return session.started_at.ToMilliseconds()
