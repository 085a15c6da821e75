"""Answers the requests about checkpoints. Saving one may have to choose the work first."""

from collections.abc import Sequence

from continuity_service import places
from continuity_service.continuation.chooser import Chooser
from continuity_service.threads import checkpoints, thread_edits
from continuity_service.threads.thread_store import Threads
from continuity_service.work_db import writing
from threadline.v1 import continuity_pb2 as pb


def create(threads: Threads, request: pb.CreateCheckpointRequest) -> pb.CheckpointResponse:
    """Saves a checkpoint, after making a thread if there is none here."""
    which = request.update.which
    if not (which.thread or threads.active_at(which.here)):
        which.thread = _thread_from_here(threads, which.here, request.asking)
    thread = thread_edits.updated(threads, request.update)
    tree = (
        request.tree if places.is_same(request.tree.place.worktree, thread.place.worktree) else None
    )
    with writing(threads.db):
        checkpoint = checkpoints.create(threads.db, thread, request.label, tree)
    return pb.CheckpointResponse(checkpoint=checkpoints.shown(threads, checkpoint))


def list_(threads: Threads, request: pb.GetThreadRequest) -> pb.ListCheckpointsResponse:
    """A thread's checkpoints, newest first."""
    stored = checkpoints.of_thread(threads.db, threads.named_or_here(request).id)
    return pb.ListCheckpointsResponse(
        checkpoints=[checkpoints.shown(threads, one) for one in stored]
    )


def get(threads: Threads, request: pb.CheckpointRequest) -> pb.CheckpointResponse:
    """One checkpoint, by the start of its id."""
    stored = checkpoints.get(threads, request.checkpoint)
    return pb.CheckpointResponse(checkpoint=checkpoints.shown(threads, stored))


def update(threads: Threads, request: pb.UpdateCheckpointRequest) -> pb.CheckpointResponse:
    """Changes a checkpoint's label or notes."""
    with writing(threads.db):
        stored = checkpoints.get(threads, request.checkpoint)
        checkpoints.update(threads.db, stored, request)
    return pb.CheckpointResponse(checkpoint=checkpoints.shown(threads, stored))


def restore(threads: Threads, request: pb.CheckpointRequest) -> pb.ThreadResponse:
    """Puts a checkpoint's notes back into its thread."""
    checkpoint = checkpoints.get(threads, request.checkpoint)
    thread = threads.get(checkpoint.thread_id)
    with writing(threads.db):
        saved = checkpoints.restore(threads, thread, checkpoint)
    threads.history.notice(
        "notes_saved", f"The work tree is untouched. The earlier notes are checkpoint {saved.id}."
    )
    return pb.ThreadResponse(thread=threads.get(thread.id))


def _thread_from_here(threads: Threads, here: pb.Place, asking: Sequence[str]) -> str:
    request = pb.ChooseRequest(intent=pb.INTENT_CONTINUE, here=here, asking=asking)
    choice = Chooser(threads, request).choose()
    if choice.thread_id:
        return choice.thread_id
    with writing(threads.db):
        thread = threads.create(here, f"Made from {choice.sessions[-1].id}.")
        threads.attach(thread, [one.id for one in choice.sessions if not threads.id_of(one.id)])
    threads.history.notice(
        "thread_created", f"Made thread {thread} from {choice.sessions[-1].short_id}."
    )
    return thread
