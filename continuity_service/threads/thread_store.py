"""A thread is one piece of work, across the sessions of any agents."""

import secrets
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

from continuity_service import places
from continuity_service.history import History, updated
from continuity_service.threads import leases
from continuity_service.work_db import note, writing
from threadline.errors import ThreadlineError, usage
from threadline.redaction import redact
from threadline.store.lookup import json_list
from threadline.system.clock import now, timestamp
from threadline.text import clean, one_line
from threadline.v1 import continuity_pb2 as pb
from threadline.v1 import history_pb2
from threadline.v1.search_pb2 import RepoRef

NOTES = ("title", "goal", "summary", "next")
DORMANT_AFTER_MS = 7 * 86_400_000
# An SQL condition on `threads`.
VISIBLE = "is_visible(repo, remote)"
_PROVISIONAL_SHOWN_MS = 86_400_000
_LONGEST_NOTE = 20_000
_STORED_STATES = {pb.STATE_ACTIVE: "open", pb.STATE_CLOSED: "closed", pb.STATE_ARCHIVED: "archived"}
_COPIES = (history_pb2.RELATION_SUBAGENT, history_pb2.RELATION_FORK)


class Threads:
    """Reads and changes the threads in work.db.

    With `confined`, other repositories' threads do not exist, and nor does their part in a thread
    of this one.
    """

    def __init__(
        self, db: sqlite3.Connection, history: History, confined: RepoRef | None = None
    ) -> None:
        self.db = db
        self.history = history
        self.confined = confined
        db.create_function("is_same", 2, places.is_same, deterministic=True)
        db.create_function("is_visible", 2, self.is_visible)

    def is_visible(self, repo: str, remote: str) -> bool:
        only = self.confined
        if only is None:
            return True
        return places.is_same(repo, only.path) or bool(
            only.remote and places.is_same(remote, only.remote)
        )

    def require_visible(self, place: pb.Place) -> None:
        if not self.is_visible(place.repo, place.remote):
            raise ThreadlineError(
                "not_found", "This server cannot see that repository.", "Leave out `repo`."
            )

    def reaches_outside(self, thread: str) -> bool:
        """Whether a session that the caller cannot see is in the thread, or may have been."""
        if self.confined is None:
            return False
        if self.db.execute(
            "SELECT 1 FROM activity WHERE thread = ? AND kind = 'detached'", (thread,)
        ).fetchone():
            return True
        members = [
            row[0]
            for row in self.db.execute("SELECT session FROM members WHERE thread = ?", (thread,))
        ]
        return len(self.history.sessions(members)) < len(members)

    def visible_sessions(self, ids: Sequence[str]) -> list[str]:
        if self.confined is None:
            return list(ids)
        seen = {one.id for one in self.history.sessions(ids)}
        return [one for one in ids if one in seen]

    def where(self, condition: str = "1", *values: object) -> list[pb.Thread]:
        """The threads that meet an SQL condition. Last active first."""
        rows = self.db.execute(
            f"SELECT * FROM threads WHERE ({condition}) AND {VISIBLE}", values
        ).fetchall()
        query = (
            "SELECT session, thread FROM members WHERE thread IN (SELECT value FROM json_each(?))"
        )
        members = dict(self.db.execute(query, (json_list(row["id"] for row in rows),)))
        sessions = defaultdict(list)
        for session in self.history.sessions(members):
            sessions[members[session.id]].append(session)
        found = [self._thread(row, sessions[row["id"]]) for row in rows]
        return sorted(
            found, key=lambda one: (one.updated_at.ToMilliseconds(), one.id), reverse=True
        )

    def at(self, here: pb.Place) -> list[pb.Thread]:
        """The open threads of a work tree and branch. An unknown branch fits any."""
        condition = (
            "state = 'open' AND is_same(worktree, ?1) AND (is_same(branch, ?2) OR '' IN"
            " (branch, ?2))"
        )
        return self.where(condition, here.worktree, here.branch)

    def active_at(self, here: pb.Place) -> pb.Thread | None:
        active = [one for one in self.at(here) if one.state == pb.STATE_ACTIVE]
        if len(active) > 1:
            fix = (
                "Name one with --thread, or after a `thread` command."
                " `threadline thread close THREAD` ends one."
            )
            raise ThreadlineError(
                "ambiguous",
                "Several threads are active here.",
                fix,
                {one.id: one.title for one in active},
            )
        return next(iter(active), None)

    def get(self, typed: str) -> pb.Thread:
        fix = "`threadline thread list --all` shows the ids."
        return self.where("id = ?", resolve(self.db, "threads", VISIBLE, typed, fix))[0]

    def named_or_here(self, which: pb.GetThreadRequest) -> pb.Thread:
        if thread := self.get(which.thread) if which.thread else self.active_at(which.here):
            return thread
        fix = "Give its id (`threadline thread list`), or make one with `threadline thread create`."
        raise ThreadlineError("not_found", "No thread is active in this work tree and branch.", fix)

    def id_of(self, session: str) -> str:
        query = (
            "SELECT thread FROM members JOIN threads ON id = thread WHERE session = ?"
            f" AND {VISIBLE}"
        )
        row = self.db.execute(query, (session,)).fetchone()
        return row[0] if row else ""

    def taken_up_at(self, thread: pb.Thread) -> int:
        """When it was last worked on or chosen.

        A lease that ends with its agent's program is neither.
        """
        query = "SELECT max(at) FROM activity WHERE thread = ? AND kind NOT LIKE 'lease%'"
        return max(
            [
                self.db.execute(query, (thread.id,)).fetchone()[0] or 0,
                *map(updated, thread.sessions),
            ]
        )

    def was_carried_on(self, session: history_pb2.Session) -> bool:
        """Whether its thread was handed on or closed after the session's last event."""
        query = (
            "SELECT 1 FROM threads JOIN activity ON thread = threads.id WHERE threads.id = ?"
            " AND (state != 'open' OR (kind IN ('handoff', 'ported', 'resumed') AND at > ?))"
        )
        return (
            self.db.execute(query, (self.id_of(session.id), updated(session))).fetchone()
            is not None
        )

    def _was_left(self, thread: pb.Thread, row: sqlite3.Row) -> bool:
        """Whether the person has since carried on another thread in its place."""
        query = (
            "SELECT 1 FROM threads JOIN activity ON thread = threads.id WHERE threads.id != ? AND"
            " state = 'open'"
            " AND worktree = ? AND branch = ? AND kind IN ('handoff', 'ported',"
            " 'resumed') AND at > ?"
        )
        values = (thread.id, row["worktree"], row["branch"], self.taken_up_at(thread))
        return self.db.execute(query, values).fetchone() is not None

    def followers(self, session: str) -> list[str]:
        """The sessions that a hook told of this one, and that continued it."""
        query = (
            "SELECT greeted.session FROM greeted JOIN handoffs ON id = handoff WHERE"
            " handoffs.session = ?"
        )
        return [row[0] for row in self.db.execute(f"{query} AND state = 'continued'", (session,))]

    def create(self, place: pb.Place, why: str) -> str:
        self.require_visible(place)
        thread = secrets.token_hex(4)
        self.db.execute(
            "INSERT INTO threads (id, repo, worktree, branch, remote, created_at, updated_at)"
            " VALUES (?, ?, ?, ?,"
            " ?, ?, ?)",
            (thread, place.repo, place.worktree, place.branch, place.remote, now(), now()),
        )
        note(self.db, thread, "created", why)
        return thread

    def move(self, thread: str, place: pb.Place) -> None:
        self.require_visible(place)
        query = "UPDATE threads SET repo = ?, worktree = ?, branch = ?, remote = ? WHERE id = ?"
        self.db.execute(query, (place.repo, place.worktree, place.branch, place.remote, thread))
        note(self.db, thread, "moved", f"The work went on in {place.worktree}.")

    def attach(
        self, thread: str, sessions: Iterable[str], why: str = "", at: int | None = None
    ) -> None:
        """Moves sessions into a thread.

        A session is in one thread. A thread that loses its last one is closed.
        """
        for session in sessions:
            if (before := self.id_of(session)) == thread:
                continue
            if (
                not before
                and self.db.execute(
                    "SELECT 1 FROM members WHERE session = ?", (session,)
                ).fetchone()
            ):
                continue  # Taking it would change, and perhaps close, another repository's thread.
            self.db.execute("INSERT OR REPLACE INTO members VALUES (?, ?)", (session, thread))
            note(self.db, thread, "attached", f"{session} joined{why}.", at)
            if before:
                note(self.db, before, "detached", f"{session} moved to thread {thread}.")
                if not self.db.execute(
                    "SELECT 1 FROM members WHERE thread = ?", (before,)
                ).fetchone():
                    self.set_state(before, pb.STATE_CLOSED)

    def set_state(self, thread: str, state: pb.State.ValueType) -> None:
        if state not in _STORED_STATES:
            raise usage("A thread becomes dormant only by lying idle.", "Close it instead.")
        self.db.execute(
            "UPDATE threads SET state = ? WHERE id = ?", (_STORED_STATES[state], thread)
        )
        if state != pb.STATE_ACTIVE:
            for table in ("leases", "pending"):
                self.db.execute(f"DELETE FROM {table} WHERE thread = ?", (thread,))
        kind = "reopened" if state == pb.STATE_ACTIVE else _STORED_STATES[state]
        note(self.db, thread, kind, f"The thread was {kind}.")

    def set_notes(self, thread: str, notes: dict[str, str], derived: bool = False) -> None:
        for name, text in notes.items():
            self.db.execute(
                f"UPDATE threads SET {name} = ? WHERE id = ?", (tidy_note(name, text), thread)
            )
        if "summary" in notes:
            self.db.execute(
                "UPDATE threads SET summary_is_derived = ? WHERE id = ?", (derived, thread)
            )
        if notes:
            note(self.db, thread, "noted", f"Changed: {', '.join(notes)}.")

    def attach_pending(self) -> None:
        """Adds launched sessions to their threads.

        A launched session joins by its id or by the handoff's marker, and never by its time or
        place.
        """
        # Only a write keeps what is found here, so age counts from the last launch, and not from
        # now.
        query = "SELECT * FROM pending WHERE created_at > (SELECT max(created_at) FROM pending) - ?"
        pending = self.db.execute(query, (DORMANT_AFTER_MS,)).fetchall()
        seen = self.history.sessions(
            [row["session"] for row in pending if row["session"]],
            [row["handoff"] for row in pending],
        )
        for row in pending:
            free = [one for one in seen if not self.id_of(one.id)]
            fitting = [one.id for one in free if one.id == row["session"]]
            fitting = fitting or [
                one.id
                for one in free
                if one.handoff_id == row["handoff"] and one.relation not in _COPIES
            ]
            if len(fitting) > 1:
                message = (
                    f"{' and '.join(fitting)} got the same handoff."
                    " Choose with `threadline thread attach ID"
                    f" --thread {row['thread']}`."
                )
                self.history.notice("ambiguous_attach", message)
            elif fitting:
                # Where the file is read-only, a later request does it.
                with suppress(sqlite3.OperationalError), writing(self.db):
                    done = "DELETE FROM pending WHERE thread = ? AND handoff = ?"
                    if self.db.execute(done, (row["thread"], row["handoff"])).rowcount:
                        started = next(
                            one.started_at.ToMilliseconds() for one in seen if one.id == fitting[0]
                        )
                        why = f", launched by handoff {row['handoff']}"
                        self.attach(row["thread"], fitting, why, max(started, row["created_at"]))

    def _thread(self, row: sqlite3.Row, sessions: Sequence[history_pb2.Session]) -> pb.Thread:
        last = max([row["updated_at"], *map(updated, sessions)])
        state = next(state for state, stored in _STORED_STATES.items() if stored == row["state"])
        query = "SELECT DISTINCT agent FROM pending WHERE thread = ? AND created_at > ?"
        told = "SELECT session FROM greeted WHERE thread = ? AND state = 'provisional' AND at > ?"
        told += " EXCEPT SELECT session FROM members"
        titled = sorted(
            (one for one in sessions if one.title), key=lambda one: one.started_at.ToMilliseconds()
        )
        provisional = [
            one[0] for one in self.db.execute(told, (row["id"], now() - _PROVISIONAL_SHOWN_MS))
        ]
        notes = masked_notes(pb.Notes(**{name: row[name] for name in NOTES}))
        if row["summary_is_derived"] and self.reaches_outside(row["id"]):
            notes.summary = ""
        thread = pb.Thread(
            id=row["id"],
            title=notes.title or one_line(notes.goal, 120) or (titled[0].title if titled else ""),
            state=state,
            place=places.masked(
                pb.Place(**{name: row[name] for name in ("repo", "worktree", "branch", "remote")})
            ),
            notes=notes,
            sessions=sessions,
            lease=leases.current(self.db, row["id"], sessions),
            pending=[
                one[0] for one in self.db.execute(query, (row["id"], now() - DORMANT_AFTER_MS))
            ],
            provisional=self.visible_sessions(provisional),
            created_at=timestamp(row["created_at"]),
            updated_at=timestamp(last),
        )
        if state == pb.STATE_ACTIVE and (
            now() - last > DORMANT_AFTER_MS or self._was_left(thread, row)
        ):
            thread.state = pb.STATE_DORMANT
        return thread


def masked_notes(notes: pb.Notes) -> pb.Notes:
    """A thread's notes, masked again.

    They were masked when they were stored, but perhaps by a release that knew fewer secrets.
    """
    return pb.Notes(**{field.name: redact(text) for field, text in notes.ListFields()})


def tidy_note(name: str, text: str) -> str:
    if len(text) > _LONGEST_NOTE:
        raise usage(f"The {name} is longer than {_LONGEST_NOTE:,} characters.", "Shorten it.")
    return (
        one_line(redact(text), 200) if name in ("title", "label") else redact(clean(text)).strip()
    )


def resolve(db: sqlite3.Connection, table: str, condition: str, typed: str, fix: str) -> str:
    """The id that starts so, among the rows that meet the condition."""
    noun = table.removesuffix("s")
    query = f"SELECT id FROM {table} WHERE substr(id, 1, length(?1)) = ?1 AND {condition}"
    ids = [row[0] for row in db.execute(query, (typed,))]
    if not (typed and ids):
        raise ThreadlineError("not_found", f"No {noun} has the id {typed!r}.", fix)
    if len(ids) > 1:
        raise ThreadlineError(
            "ambiguous", f"{typed} fits several {table}.", "Give more of the id.", ids[:20]
        )
    return str(ids[0])
