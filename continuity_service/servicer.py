"""The Continuity RPCs."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

from google.protobuf.message import Message
from grpc import ServicerContext

from continuity_service import forget, places, work_db
from continuity_service.brain import keeper
from continuity_service.brief import standup
from continuity_service.continuation import (
    checkpoint_requests,
    chooser,
    hook_evidence,
    plans,
    start_context,
)
from continuity_service.history import History
from continuity_service.pack import packer
from continuity_service.port import chats, copy_plans, restore_plans
from continuity_service.tasks import task_log
from continuity_service.tasks.board import Repository
from continuity_service.threads import followers, overview, thread_edits
from continuity_service.threads.thread_store import Threads
from continuity_service.work_db import writing
from threadline.config.data_dir import DataDir
from threadline.rpc.access import continuity_only_reads
from threadline.rpc.channels import asking, check_scope, confinement, refuse_confined
from threadline.v1 import continuity_pb2 as pb
from threadline.v1 import hooks_pb2 as hooks
from threadline.v1 import porting_pb2 as porting
from threadline.v1 import tasks_pb2 as tasking
from threadline.v1.continuity_pb2_grpc import ContinuityServiceServicer
from threadline.v1.maintenance_pb2 import CheckWorkRequest, CheckWorkResponse
from threadline.v1.pack_pb2 import PackRequest, PackResponse
from threadline.v1.search_pb2 import RepoRef
from threadline.v1.search_pb2_grpc import SearchServiceStub
from threadline.v1.secrets_pb2 import ScrubWorkRequest, ScrubWorkResponse

Request = TypeVar("Request", bound=Message)
Reply = TypeVar("Reply")
SearchOpener = Callable[[bytes, bool, list[str]], AbstractContextManager[SearchServiceStub]]


class ContinuityServicer(ContinuityServiceServicer):
    def __init__(self, data: DataDir, open_search: SearchOpener) -> None:
        self._data, self._open_search = data, open_search

    def Choose(self, request: pb.ChooseRequest, context: ServicerContext) -> pb.Choice:
        return self._answer("Choose", request, context, chooser.choose)

    def Prepare(self, request: pb.PrepareRequest, context: ServicerContext) -> pb.Plan:
        with self._threads("Prepare", request, context) as threads:
            threads.history.pass_on(request.choice.notices)
            return _with_notices(threads, plans.prepare(threads, request))

    def PlanCopy(self, request: porting.CopyRequest, context: ServicerContext) -> porting.CopyPlan:
        return self._plan(
            context, request.HasField("pruning"), lambda history: copy_plans.plan(history, request)
        )

    def PlanRestore(
        self, request: porting.RestoreRequest, context: ServicerContext
    ) -> porting.CopyPlan:
        return self._plan(context, True, lambda history: restore_plans.plan(history, request))

    def Chat(self, request: porting.ChatRequest, context: ServicerContext) -> porting.ChatResponse:
        return self._plan(context, False, lambda history: chats.chat(history, request))

    def Pack(self, request: PackRequest, context: ServicerContext) -> PackResponse:
        return self._plan(context, False, lambda history: packer.pack(history, request))

    def ChooseContext(
        self, request: hooks.ChooseContextRequest, context: ServicerContext
    ) -> hooks.ContextChoice:
        return self._answer("ChooseContext", request, context, start_context.choose)

    def WriteContext(
        self, request: hooks.WriteContextRequest, context: ServicerContext
    ) -> hooks.Context:
        with self._threads("WriteContext", request, context) as threads:
            threads.history.pass_on(request.choice.notices)
            return _with_notices(threads, start_context.write(threads, request))

    def RecordFiring(
        self, request: hooks.Firing, context: ServicerContext
    ) -> hooks.RecordFiringResponse:
        with self._work("RecordFiring", request) as db:
            hook_evidence.record(db, request)
        return hooks.RecordFiringResponse()

    def Verify(
        self, request: hooks.VerifyRequest, context: ServicerContext
    ) -> hooks.VerifyResponse:
        confined = confinement(context)
        with self._work("Verify", request) as db, self._open_search(confined, False, []) as search:
            history = History(search)
            found = [
                hook_evidence.weigh(db, history, one, bool(confined)) for one in request.agents
            ]
            return hooks.VerifyResponse(agents=found, notices=history.notices)

    def Status(self, request: pb.StatusRequest, context: ServicerContext) -> pb.StatusResponse:
        return self._answer("Status", request, context, overview.status)

    def Brief(self, request: pb.BriefRequest, context: ServicerContext) -> pb.BriefResponse:
        return self._answer("Brief", request, context, standup.brief)

    def ListThreads(
        self, request: pb.ListThreadsRequest, context: ServicerContext
    ) -> pb.ListThreadsResponse:
        return self._answer("ListThreads", request, context, overview.list_threads)

    def ListActivity(
        self, request: pb.ListActivityRequest, context: ServicerContext
    ) -> pb.ListActivityResponse:
        return self._answer("ListActivity", request, context, overview.activity)

    def GetThread(
        self, request: pb.GetThreadRequest, context: ServicerContext
    ) -> pb.ThreadResponse:
        return self._answer("GetThread", request, context, overview.thread)

    def CreateThread(
        self, request: pb.CreateThreadRequest, context: ServicerContext
    ) -> pb.ThreadResponse:
        return self._answer("CreateThread", request, context, thread_edits.create)

    def UpdateThread(
        self, request: pb.UpdateThreadRequest, context: ServicerContext
    ) -> pb.ThreadResponse:
        return self._answer("UpdateThread", request, context, thread_edits.update)

    def ChangeLease(
        self, request: pb.ChangeLeaseRequest, context: ServicerContext
    ) -> pb.ChangeLeaseResponse:
        return self._answer("ChangeLease", request, context, thread_edits.change_lease)

    def CreateCheckpoint(
        self, request: pb.CreateCheckpointRequest, context: ServicerContext
    ) -> pb.CheckpointResponse:
        return self._answer("CreateCheckpoint", request, context, checkpoint_requests.create)

    def ListCheckpoints(
        self, request: pb.GetThreadRequest, context: ServicerContext
    ) -> pb.ListCheckpointsResponse:
        return self._answer("ListCheckpoints", request, context, checkpoint_requests.list_)

    def GetCheckpoint(
        self, request: pb.CheckpointRequest, context: ServicerContext
    ) -> pb.CheckpointResponse:
        return self._answer("GetCheckpoint", request, context, checkpoint_requests.get)

    def UpdateCheckpoint(
        self, request: pb.UpdateCheckpointRequest, context: ServicerContext
    ) -> pb.CheckpointResponse:
        return self._answer("UpdateCheckpoint", request, context, checkpoint_requests.update)

    def RestoreCheckpoint(
        self, request: pb.CheckpointRequest, context: ServicerContext
    ) -> pb.ThreadResponse:
        return self._answer("RestoreCheckpoint", request, context, checkpoint_requests.restore)

    def EditBrain(
        self, request: pb.EditBrainRequest, context: ServicerContext
    ) -> pb.EditBrainResponse:
        return self._answer("EditBrain", request, context, keeper.edit)

    def ListTasks(
        self, request: tasking.ListTasksRequest, context: ServicerContext
    ) -> tasking.ListTasksResponse:
        with self._repository("ListTasks", request, context) as repository:
            return task_log.list_(repository, request)

    def GetTask(
        self, request: tasking.GetTaskRequest, context: ServicerContext
    ) -> tasking.GetTaskResponse:
        with self._repository("GetTask", request, context) as repository:
            return task_log.get(repository, request)

    def ReadBoard(
        self, request: tasking.ReadBoardRequest, context: ServicerContext
    ) -> tasking.ReadBoardResponse:
        with self._repository("ReadBoard", request, context) as repository:
            return task_log.read_board(repository, request)

    def OpenTask(
        self, request: tasking.OpenTaskRequest, context: ServicerContext
    ) -> tasking.TaskResponse:
        with self._repository("OpenTask", request, context) as repository, writing(repository.db):
            return task_log.open_(repository, request)

    def MoveTask(
        self, request: tasking.MoveTaskRequest, context: ServicerContext
    ) -> tasking.TaskResponse:
        with self._repository("MoveTask", request, context) as repository, writing(repository.db):
            return task_log.move(repository, request)

    def VerifyTask(
        self, request: tasking.VerifyTaskRequest, context: ServicerContext
    ) -> tasking.TaskResponse:
        with self._repository("VerifyTask", request, context) as repository, writing(repository.db):
            return task_log.verify(repository, request)

    def PostNote(
        self, request: tasking.PostNoteRequest, context: ServicerContext
    ) -> tasking.PostNoteResponse:
        with self._repository("PostNote", request, context) as repository, writing(repository.db):
            return task_log.post_note(repository, request)

    def ForgetDerived(
        self, request: pb.ForgetDerivedRequest, context: ServicerContext
    ) -> pb.ForgetDerivedResponse:
        refuse_confined(context)
        with self._work("ForgetDerived", request) as db, writing(db):
            response = forget.forget(db, request)
        if not check_scope(context, raw=False):
            response.brains[:] = [places.masked_name(repo) for repo in response.brains]
        return response

    def ScrubWork(self, request: ScrubWorkRequest, context: ServicerContext) -> ScrubWorkResponse:
        from continuity_service.scrub import scrub

        refuse_confined(context)
        check_scope(context, raw=True)
        with self._work("ScrubWork", request) as db, writing(db):
            return scrub(db, request)

    def CheckWork(self, request: CheckWorkRequest, context: ServicerContext) -> CheckWorkResponse:
        refuse_confined(context)
        return CheckWorkResponse(problems=work_db.damage(self._data))

    def _work(self, name: str, request: Message) -> AbstractContextManager[sqlite3.Connection]:
        """Opens work.db for one call.

        What a read-only token may call gets only a copy of work.db, so the two rules cannot drift
        apart.
        """
        if continuity_only_reads(name, request):
            return work_db.copied(self._data)
        return work_db.opened(self._data)

    @contextmanager
    def _threads(self, name: str, request: Message, context: ServicerContext) -> Iterator[Threads]:
        confined = confinement(context)
        askers = asking(context)
        with self._work(name, request) as db, self._open_search(b"", False, askers) as search:
            # Who joined which thread is judged on the whole archive, whoever asks.
            threads = Threads(db, History(search))
            threads.attach_pending()
            followers.settle(threads)
            if not confined:
                yield threads
                return
            with self._open_search(confined, False, askers) as confined_search:
                yield Threads(db, History(confined_search), RepoRef.FromString(confined))

    @contextmanager
    def _repository(
        self, name: str, request: Any, context: ServicerContext
    ) -> Iterator[Repository]:
        with self._work(name, request) as db:
            yield Repository.at(db, request.here, confinement(context))

    def _plan(self, context: ServicerContext, raw: bool, make: Callable[[History], Reply]) -> Reply:
        check_scope(context, raw)
        with self._open_search(confinement(context), raw, asking(context)) as search:
            planned = make(history := History(search))
            planned.notices.extend(history.notices)  # type: ignore[attr-defined]
            return planned

    def _answer(
        self,
        name: str,
        request: Request,
        context: ServicerContext,
        make: Callable[[Threads, Request], Reply],
    ) -> Reply:
        with self._threads(name, request, context) as threads:
            return _with_notices(threads, make(threads, request))


def _with_notices(threads: Threads, reply: Reply) -> Reply:
    reply.notices.extend(threads.history.notices)  # type: ignore[attr-defined]
    return reply
