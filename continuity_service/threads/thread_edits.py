"""Answers the requests that make or change a thread."""

from continuity_service import places, work_db
from continuity_service.handoff import episodes
from continuity_service.history import place_of
from continuity_service.threads import leases
from continuity_service.threads.thread_store import NOTES, Threads
from continuity_service.work_db import writing
from threadline import agents
from threadline.errors import usage
from threadline.v1 import continuity_pb2 as pb


def create(threads: Threads, request: pb.CreateThreadRequest) -> pb.ThreadResponse:
    """Makes a thread where its last session worked, or else here."""
    sessions = [threads.history.session(one) for one in request.sessions]
    theirs = place_of(sessions[-1]) if sessions else request.here
    is_here = not theirs.worktree or places.is_same(theirs.worktree, request.here.worktree)
    with writing(threads.db):
        thread = threads.create(request.here if is_here else theirs, "Made by hand.")
        threads.set_notes(thread, {field.name: text for field, text in request.notes.ListFields()})
        threads.attach(thread, [one.id for one in sessions])
    return pb.ThreadResponse(thread=threads.get(thread))


def update(threads: Threads, request: pb.UpdateThreadRequest) -> pb.ThreadResponse:
    return pb.ThreadResponse(thread=updated(threads, request))


def updated(threads: Threads, request: pb.UpdateThreadRequest) -> pb.Thread:
    thread = threads.named_or_here(request.which)
    sessions = [threads.history.session(one) for one in request.attach]
    notes = {field.name: text for field, text in request.ListFields() if field.name in NOTES}
    derives = bool(request.summarize and thread.sessions and "summary" not in notes)
    if derives:
        notes["summary"] = episodes.summary(
            episodes.episode(threads.history.record(thread.sessions))
        )
    with writing(threads.db):
        threads.attach(thread.id, [one.id for one in sessions])
        for session in sessions:
            threads.db.execute(
                "DELETE FROM pending WHERE thread = ? AND handoff = ?",
                (thread.id, session.handoff_id),
            )
        threads.set_notes(thread.id, notes, derives)
        if request.state:
            threads.set_state(thread.id, request.state)
    return threads.get(thread.id)


def change_lease(threads: Threads, request: pb.ChangeLeaseRequest) -> pb.ChangeLeaseResponse:
    """Takes, renews or frees a thread's lease."""
    db = threads.db
    thread = threads.named_or_here(request.which)
    token = ""
    with writing(db):
        if request.change == pb.CHANGE_ACQUIRE:
            agents.check_target(request.agent)
            token = leases.take(
                db, thread, request.agent, "", request.steal, max(request.seconds, 0)
            )
        elif request.change == pb.CHANGE_RENEW:
            token = request.token
            leases.renew(db, thread.id, token)
        elif request.change in (pb.CHANGE_RELEASE, pb.CHANGE_ABANDON):
            leases.release(db, thread, request.token, request.steal)
        else:
            raise usage("The request names no change.", "Set `change`.")
        if request.change == pb.CHANGE_ABANDON:
            db.execute("DELETE FROM pending WHERE token = ? AND token != ''", (request.token,))
            work_db.note(db, thread.id, "launch_failed", "The agent did not start.")
        lease = leases.current(db, thread.id, thread.sessions)
    return pb.ChangeLeaseResponse(thread_id=thread.id, lease=lease, token=token)
