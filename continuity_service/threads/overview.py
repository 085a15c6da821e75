"""What is going on: in this work tree, and in every thread."""

from continuity_service import places
from continuity_service.tasks.board import NEWEST
from continuity_service.threads import running_sessions
from continuity_service.threads.contenders import contenders, latest_work
from continuity_service.threads.thread_store import Threads
from threadline.redaction import redact
from threadline.rpc import cursors
from threadline.store.lookup import EACH, json_list
from threadline.system.clock import now, timestamp
from threadline.v1 import continuity_pb2 as pb

_DAY_MS = 86_400_000
_NAMING_SESSIONS = ("created", "attached", "detached", "handoff", "ported", "resumed")


def thread(threads: Threads, request: pb.GetThreadRequest) -> pb.ThreadResponse:
    return pb.ThreadResponse(thread=threads.named_or_here(request))


def status(threads: Threads, request: pb.StatusRequest) -> pb.StatusResponse:
    here = request.here
    present = threads.at(here)
    sessions = threads.history.of_worktree(here)
    active = [one for one in present if one.state == pb.STATE_ACTIVE]
    ranked = (
        contenders(threads, sessions, active[0]) if len(active) == 1 and active[0].sessions else []
    )
    return pb.StatusResponse(
        comes_first=ranked[0].last if ranked and not ranked[0].is_the_thread else None,
        running=running_sessions.among(threads.history, sessions),
        status=(pb.STANDING_NONE, pb.STANDING_ACTIVE, pb.STANDING_AMBIGUOUS)[min(len(active), 2)],
        place=places.masked(here),
        thread=active[0] if len(active) == 1 else None,
        candidates=active if len(active) > 1 else [],
        latest_session=latest_work(threads, sessions),
        dormant=len(present) - len(active),
    )


def list_threads(threads: Threads, request: pb.ListThreadsRequest) -> pb.ListThreadsResponse:
    states = request.states or (pb.STATE_ACTIVE, pb.STATE_DORMANT)
    limit = cursors.page_size(request.limit, 50, 500)
    stored = {one.id for one in threads.where("is_same(repo, ?)", request.repo)}
    found = [one for one in threads.where() if one.state in states]
    if request.repo:
        found = [one for one in found if one.id in stored or _has_joined(one, request.repo)]
    if request.HasField("idle_days"):
        latest = now() - request.idle_days * _DAY_MS
        found = [one for one in found if one.updated_at.ToMilliseconds() <= latest]
    if request.cursor:
        after = cursors.decode(b"threads", request.cursor, tuple[int, str])
        found = [one for one in found if _position(one) < after]
    following = (
        cursors.encode(b"threads", _position(found[limit - 1])) if len(found) > limit else None
    )
    return pb.ListThreadsResponse(threads=found[:limit], next_cursor=following)


def _has_joined(thread: pb.Thread, repo: str) -> bool:
    """Whether a thread's sessions now belong to this repository.

    A thread may be stored under a removed worktree, whose sessions have since joined their
    repository.
    """
    return any(
        one.cwd == thread.place.repo and places.is_same(one.repo, repo) for one in thread.sessions
    )


def activity(threads: Threads, request: pb.ListActivityRequest) -> pb.ListActivityResponse:
    thread = threads.named_or_here(request.which).id
    limit = cursors.page_size(request.limit, 50, 2000)
    before = cursors.decode(thread.encode(), request.cursor, int) if request.cursor else NEWEST
    hidden = ["moved"] if threads.confined else []
    if threads.reaches_outside(thread):
        hidden += _NAMING_SESSIONS
    query = (
        f"SELECT * FROM activity WHERE thread = ? AND id < ? AND kind NOT IN {EACH} ORDER BY"
        " id DESC LIMIT ?"
    )
    rows = threads.db.execute(query, (thread, before, json_list(hidden), limit + 1)).fetchall()
    return pb.ListActivityResponse(
        thread_id=thread,
        activity=[
            pb.Activity(at=timestamp(row["at"]), kind=row["kind"], message=redact(row["message"]))
            for row in rows[:limit]
        ],
        next_cursor=cursors.encode(thread.encode(), rows[limit - 1]["id"])
        if len(rows) > limit
        else None,
    )


def _position(thread: pb.Thread) -> tuple[int, str]:
    return thread.updated_at.ToMilliseconds(), thread.id
