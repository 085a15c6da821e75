"""The Continuity RPCs."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

from grpc import ServicerContext

from continuity_service import checkpoints, leases, overview, planning, work_db
from continuity_service.brain.keeper import Keeper
from continuity_service.choosing import Chooser
from continuity_service.handoff import episodes
from continuity_service.history import History, place_of
from continuity_service.threads import NOTES, Threads
from continuity_service.work_db import writing
from threadline import agents
from threadline.data_dir import DataDir
from threadline.errors import usage
from threadline.store.lookup import json_list
from threadline.v1 import continuity_pb2 as pb
from threadline.v1.continuity_pb2_grpc import ContinuityServiceServicer
from threadline.v1.search_pb2_grpc import SearchServiceStub

Reply = TypeVar("Reply")
SearchOpener = Callable[[], AbstractContextManager[SearchServiceStub]]


class ContinuityServicer(ContinuityServiceServicer):
    def __init__(self, data: DataDir, open_search: SearchOpener) -> None:
        self._data, self._open_search = data, open_search

    def Choose(self, request: pb.ChooseRequest, context: ServicerContext) -> pb.Choice:
        return self._answer(lambda threads: Chooser(threads, request).choose())

    def Prepare(self, request: pb.PrepareRequest, context: ServicerContext) -> pb.Plan:
        with self._threads() as threads:
            for notice in request.choice.notices:
                threads.history.notice(notice.kind, notice.message)
            return _with_notices(threads, planning.prepare(threads, request))

    def Status(self, request: pb.StatusRequest, context: ServicerContext) -> pb.StatusResponse:
        return self._answer(lambda threads: overview.status(threads, request.here))

    def Brief(self, request: pb.BriefRequest, context: ServicerContext) -> pb.BriefResponse:
        return self._answer(lambda threads: overview.brief(threads, request))

    def ListThreads(self, request: pb.ListThreadsRequest, context: ServicerContext) -> pb.ListThreadsResponse:
        return self._answer(lambda threads: overview.list_threads(threads, request))

    def ListActivity(self, request: pb.ListActivityRequest, context: ServicerContext) -> pb.ListActivityResponse:
        return self._answer(lambda threads: overview.activity(threads, request))

    def GetThread(self, request: pb.GetThreadRequest, context: ServicerContext) -> pb.ThreadResponse:
        return self._answer(lambda threads: pb.ThreadResponse(thread=threads.named_or_here(request)))

    def CreateThread(self, request: pb.CreateThreadRequest, context: ServicerContext) -> pb.ThreadResponse:
        with self._threads() as threads:
            sessions = [threads.history.session(one) for one in request.sessions]
            theirs = place_of(sessions[-1]) if sessions else request.here
            with writing(threads.db):
                thread = threads.create(
                    request.here if theirs.worktree in ("", request.here.worktree) else theirs, "Made by hand."
                )
                threads.set_notes(thread, {field.name: text for field, text in request.notes.ListFields()})
                threads.attach(thread, [one.id for one in sessions])
            return _with_notices(threads, pb.ThreadResponse(thread=threads.get(thread)))

    def UpdateThread(self, request: pb.UpdateThreadRequest, context: ServicerContext) -> pb.ThreadResponse:
        return self._answer(lambda threads: pb.ThreadResponse(thread=_updated(threads, request)))

    def ChangeLease(self, request: pb.ChangeLeaseRequest, context: ServicerContext) -> pb.ChangeLeaseResponse:
        with self._threads() as threads:
            db, thread, token = threads.db, threads.named_or_here(request.which), ""
            with writing(db):
                if request.change == pb.CHANGE_ACQUIRE:
                    agents.check_target(request.agent)
                    token = leases.take(db, thread, request.agent, "", request.steal, max(request.seconds, 0))
                elif request.change == pb.CHANGE_RENEW:
                    leases.renew(db, thread.id, token := request.token)
                elif request.change in (pb.CHANGE_RELEASE, pb.CHANGE_ABANDON):
                    leases.release(db, thread, request.token, request.steal)
                else:
                    raise usage("The request names no change.", "Set `change`.")
                if request.change == pb.CHANGE_ABANDON:
                    db.execute("DELETE FROM pending WHERE token = ? AND token != ''", (request.token,))
                    work_db.note(db, thread.id, "launch_failed", "The agent did not start.")
                lease = leases.current(db, thread.id, thread.sessions)
            return pb.ChangeLeaseResponse(thread_id=thread.id, lease=lease, token=token)

    def CreateCheckpoint(self, request: pb.CreateCheckpointRequest, context: ServicerContext) -> pb.CheckpointResponse:
        with self._threads() as threads:
            thread = _updated(threads, request.update)
            tree = request.tree if request.tree.place.worktree == thread.place.worktree else None
            with writing(threads.db):
                checkpoint = checkpoints.create(threads.db, thread, request.label, tree)
            return _with_notices(threads, pb.CheckpointResponse(checkpoint=checkpoint))

    def ListCheckpoints(self, request: pb.GetThreadRequest, context: ServicerContext) -> pb.ListCheckpointsResponse:
        with self._threads() as threads:
            return pb.ListCheckpointsResponse(
                checkpoints=checkpoints.of_thread(threads.db, threads.named_or_here(request).id)
            )

    def GetCheckpoint(self, request: pb.CheckpointRequest, context: ServicerContext) -> pb.CheckpointResponse:
        with work_db.opened(self._data) as db:
            return pb.CheckpointResponse(checkpoint=checkpoints.get(db, request.checkpoint))

    def UpdateCheckpoint(self, request: pb.UpdateCheckpointRequest, context: ServicerContext) -> pb.CheckpointResponse:
        with work_db.opened(self._data) as db, writing(db):
            return pb.CheckpointResponse(checkpoint=checkpoints.update(db, request))

    def RestoreCheckpoint(self, request: pb.CheckpointRequest, context: ServicerContext) -> pb.ThreadResponse:
        with self._threads() as threads:
            checkpoint = checkpoints.get(threads.db, request.checkpoint)
            thread = threads.get(checkpoint.thread_id)
            with writing(threads.db):
                saved = checkpoints.restore(threads, thread, checkpoint)
            threads.history.notice(
                "notes_saved", f"The work tree is untouched. The earlier notes are checkpoint {saved.id}."
            )
            return _with_notices(threads, pb.ThreadResponse(thread=threads.get(thread.id)))

    def EditBrain(self, request: pb.EditBrainRequest, context: ServicerContext) -> pb.EditBrainResponse:
        return self._answer(lambda threads: Keeper(threads, request).edit())

    def ForgetDerived(self, request: pb.ForgetDerivedRequest, context: ServicerContext) -> pb.ForgetDerivedResponse:
        theirs, sessions = "session IN (SELECT value FROM json_each(?))", (json_list(request.sessions),)
        with work_db.opened(self._data) as db, writing(db):
            for (thread,) in db.execute(f"SELECT DISTINCT thread FROM members WHERE {theirs}", sessions).fetchall():
                checkpoints.clear_derived_summaries(db, thread)
            return pb.ForgetDerivedResponse(
                handoff_ids=[
                    row[0] for row in db.execute(f"SELECT DISTINCT id FROM handoffs WHERE {theirs}", sessions)
                ],
                brains=[row[0] for row in db.execute("SELECT repo FROM brains")],
            )

    @contextmanager
    def _threads(self) -> Iterator[Threads]:
        with work_db.opened(self._data) as db, self._open_search() as search:
            threads = Threads(db, History(search))
            threads.attach_pending()
            yield threads

    def _answer(self, make: Callable[[Threads], Reply]) -> Reply:
        with self._threads() as threads:
            return _with_notices(threads, make(threads))


def _with_notices(threads: Threads, reply: Reply) -> Reply:
    reply.notices.extend(threads.history.notices)  # type: ignore[attr-defined]
    return reply


def _updated(threads: Threads, request: pb.UpdateThreadRequest) -> pb.Thread:
    thread = threads.named_or_here(request.which)
    sessions = [threads.history.session(one) for one in request.attach]
    notes = {field.name: text for field, text in request.ListFields() if field.name in NOTES}
    derives = bool(request.summarize and thread.sessions and "summary" not in notes)
    if derives:
        notes["summary"] = episodes.summary(episodes.episode(threads.history.record(thread.sessions)))
    with writing(threads.db):
        threads.attach(thread.id, [one.id for one in sessions])
        for session in sessions:
            threads.db.execute("DELETE FROM pending WHERE thread = ? AND handoff = ?", (thread.id, session.handoff_id))
        threads.set_notes(thread.id, notes, derives)
        if request.state:
            threads.set_state(thread.id, request.state)
    return threads.get(thread.id)
