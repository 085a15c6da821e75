"""Lists sessions, and finds those of one repository."""

import sqlite3
from typing import Any

from search_service.replies.messages import Presenter
from search_service.sessions.repositories import IN_PLACES, Repositories
from threadline import agents, locations
from threadline.errors import ThreadlineError, usage
from threadline.redaction import redact
from threadline.rpc import cursors
from threadline.store import labels
from threadline.store.lookup import EACH, is_forgotten, json_list
from threadline.system.clock import timestamp
from threadline.v1 import search_pb2 as pb
from threadline.v1.history_pb2 import Session

_NOT_FOLDED = "relation IS NOT 'subagent'"
FIRST_IN_PERIOD = (
    "coalesce((SELECT min(at) FROM events WHERE session = sessions.id AND counted AND at >="
    " ? AND at < ?),"
    " CASE WHEN updated_at >= ? AND updated_at < ? THEN updated_at END)"
)
"""When a session that began before a period was first active in it, or NULL.

It takes the period's ends twice.
"""


class Where:
    """SQL conditions on `sessions`, with their values."""

    def __init__(self) -> None:
        self._conditions = ["visible"]
        self.values: list[Any] = []

    def add(self, condition: str, *values: Any) -> "Where":
        self._conditions.append(f"({condition})")
        self.values += values
        return self

    def during(self, since: int, until: int) -> "Where":
        self.add("updated_at >= ? AND first_at < ?", since, until)
        # Events are read only for a session that spans the whole period.
        return self.add(
            f"first_at >= ? OR updated_at < ? OR {FIRST_IN_PERIOD} NOTNULL", *(since, until) * 3
        )

    def __str__(self) -> str:
        return " AND ".join(self._conditions)


def matching(db: sqlite3.Connection, wanted: pb.SessionFilter, by_time: bool = True) -> Where:
    where = Where()
    if wanted.providers:
        if not all(map(agents.is_built_in, wanted.providers)):
            archived = [row[0] for row in db.execute("SELECT DISTINCT provider FROM sources")]
            locations.check_providers(wanted.providers, archived)
        where.add(f"provider IN {EACH}", json_list(wanted.providers))
    if wanted.HasField("repo"):
        where.add(IN_PLACES, json_list(Repositories(db).choose(wanted.repo).places))
    if wanted.host:
        where.add(f"host IN {EACH}", json_list(hosts_named(db, wanted.host)))
    for tag in {labels.folded(tag) for tag in wanted.tags}:
        where.add(labels.HAS_LABEL, labels.Kind.TAG, tag)
    if wanted.starred:
        where.add(labels.HAS_LABEL, labels.Kind.STAR, "")
    if by_time and wanted.HasField("since") and wanted.HasField("until"):
        where.during(wanted.since.ToMilliseconds(), wanted.until.ToMilliseconds())
    elif by_time and wanted.HasField("since"):
        where.add("updated_at >= ?", wanted.since.ToMilliseconds())
    elif by_time and wanted.HasField("until"):
        where.add("first_at < ?", wanted.until.ToMilliseconds())
    return where


def with_id(db: sqlite3.Connection, whole_id: str | None) -> sqlite3.Row | None:
    """The session with this whole id, if there is one.

    For a parent or a source, which may not be in the archive.
    """
    query = "SELECT * FROM sessions WHERE provider = ? AND native_id = ? AND visible"
    row: sqlite3.Row | None = db.execute(query, (whole_id or "").partition(":")[::2]).fetchone()
    return row


def hosts_named(db: sqlite3.Connection, typed: str) -> list[str]:
    """The ids of the machines that a name or an id stands for.

    Several machines may share a name, as CI runners do.
    """
    known = db.execute("SELECT id, name FROM hosts ORDER BY name").fetchall()
    named = [
        host
        for host, name in known
        if typed in (host, redact(name)) or typed.casefold() == name.casefold()
    ]
    if not named:
        names = list(dict.fromkeys(redact(name) for _, name in known))[:20]
        message = f"No machine in the archive is named {typed!r}."
        raise ThreadlineError("not_found", message, "`threadline sources` lists them.", names)
    return named


def confine(db: sqlite3.Connection, ref: pb.RepoRef) -> None:
    """Hides the table behind a view of one repository, so that no query on this connection can see
    another.
    """
    allowed = db.execute(
        "SELECT quote(?)", (json_list(Repositories(db).choose(ref).places),)
    ).fetchone()[0]
    inside = IN_PLACES.replace("?", allowed)
    # A session that was given a handoff borrows the title of the work, which may have begun
    # elsewhere.
    borrowers = db.execute(
        f"SELECT id FROM sessions WHERE {inside} AND relation = 'handoff' AND NOT titled"
        f" AND title IN (SELECT title FROM sessions WHERE NOT {inside})"
    ).fetchall()
    columns = "*"
    if borrowers:
        others = [
            row["name"]
            for row in db.execute("PRAGMA table_info(sessions)")
            if row["name"] != "title"
        ]
        ids = ", ".join(str(row["id"]) for row in borrowers)
        columns = f"{', '.join(others)}, CASE WHEN id IN ({ids}) THEN '' ELSE title END AS title"
    db.execute(f"CREATE TEMP VIEW sessions AS SELECT {columns} FROM main.sessions WHERE {inside}")
    # Nothing says which repository a forgotten session was in.
    db.execute("CREATE TEMP VIEW forgotten AS SELECT * FROM main.forgotten WHERE 0")


def list_sessions(
    db: sqlite3.Connection, request: pb.ListSessionsRequest
) -> pb.ListSessionsResponse:
    where = matching(db, request.filter)
    # A sub-agent that the person labelled is listed under that label.
    if not (request.subagents or request.filter.tags or request.filter.starred):
        where.add(_NOT_FOLDED)
    if request.ids or request.handoff_ids:
        native_ids = json_list(one.partition(":")[2] for one in request.ids)
        where.add(
            f"id IN (SELECT id FROM sessions WHERE native_id IN {EACH} AND provider || ':' ||"
            f" native_id IN {EACH}"
            f" UNION SELECT id FROM sessions WHERE handoff != '' AND handoff IN {EACH})",
            *(native_ids, json_list(request.ids), json_list(request.handoff_ids)),
        )
    if request.parent:
        where.add("parent = ?", request.parent)
    if request.missing:
        where.add("source_missing")
    sessions, cursor = _page(db, where, request.limit, request.cursor, request.raw)
    forgotten = [one for one in request.ids if is_forgotten(db, *one.partition(":")[::2])]
    return pb.ListSessionsResponse(sessions=sessions, next_cursor=cursor, forgotten_ids=forgotten)


def timeline(db: sqlite3.Connection, request: pb.TimelineRequest) -> pb.TimelineResponse:
    if not request.filter.HasField("repo"):
        raise usage("The request names no repository.", "Set `filter.repo`.")
    where = matching(db, request.filter).add(_NOT_FOLDED)
    response = pb.TimelineResponse(repo=redact(Repositories(db).choose(request.filter.repo).path))
    query = f"SELECT DISTINCT worktree FROM sessions WHERE {where} AND worktree != '' ORDER BY 1"
    response.worktrees.extend(redact(row[0]) for row in db.execute(query, where.values))
    # As in `stats`: a sub-agent may hold the only copy of its parent's prompts.
    every = matching(db, request.filter)
    query = f"SELECT provider, sum(prompt_count) FROM sessions WHERE {every} GROUP BY provider"
    prompts = dict(db.execute(query, every.values).fetchall())
    for provider, count, first, last in db.execute(
        "SELECT provider, count(*), min(started_at), max(updated_at)"
        f" FROM sessions WHERE {where} GROUP BY provider",
        where.values,
    ):
        response.agents.add(
            provider=provider,
            session_count=count,
            prompt_count=prompts[provider],
            started_at=timestamp(first),
            updated_at=timestamp(last),
        )
    sessions, cursor = _page(db, where, request.limit, request.cursor, raw=False)
    response.sessions.extend(sessions)
    if cursor:
        response.next_cursor = cursor
    return response


def _page(
    db: sqlite3.Connection, where: Where, limit: int, cursor: str, raw: bool
) -> tuple[list[Session], str | None]:
    limit = cursors.page_size(limit, default=50, largest=2000)
    if cursor:
        where.add(
            "(updated_at, id) < (?, ?)", *cursors.decode(b"sessions", cursor, tuple[int, int])
        )
    query = f"SELECT * FROM sessions WHERE {where} ORDER BY updated_at DESC, id DESC LIMIT ?"
    rows = db.execute(query, [*where.values, limit + 1]).fetchall()
    last = rows[limit - 1] if len(rows) > limit else None
    present = Presenter(db, raw)
    following = cursors.encode(b"sessions", (last["updated_at"], last["id"])) if last else None
    return [present.session(row) for row in rows[:limit]], following
