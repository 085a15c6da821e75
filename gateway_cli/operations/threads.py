"""Threads, with their leases and checkpoints. An empty `thread` is the active one here."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from gateway_cli.git import facts as git_facts
from gateway_cli.operations.filters import repo_folder
from gateway_cli.services.connection import Connection
from threadline.errors import usage
from threadline.v1 import continuity_pb2 as pb


def list_threads(
    connection: Connection,
    repo: str | None,
    states: Sequence[str],
    limit: int | None = None,
    cursor: str | None = None,
    idle_days: int | None = None,
) -> pb.ListThreadsResponse:
    request = pb.ListThreadsRequest(
        repo="" if repo is None else git_facts.place(repo_folder(connection, repo)).repo,
        states=[pb.State.Value(f"STATE_{one.upper()}") for one in states],
        limit=limit or 0,
        cursor=cursor or "",
        idle_days=idle_days,
    )
    return connection.continuity().ListThreads(request)


def get_thread(connection: Connection, thread: str) -> pb.ThreadResponse:
    return connection.continuity().GetThread(_which(thread))


def create_thread(
    connection: Connection, where: str, title: str, goal: str | None, sessions: Sequence[str] | None
) -> pb.ThreadResponse:
    request = pb.CreateThreadRequest(
        notes=pb.Notes(title=title, goal=goal or ""),
        here=git_facts.existing_place(where),
        sessions=sessions,
    )
    notices = connection.refresh() if sessions else []
    response: pb.ThreadResponse = connection.continuity().CreateThread(request)
    response.notices.extend(notices)
    return response


def update_thread(
    connection: Connection,
    thread: str,
    *,
    title: str | None = None,
    goal: str | None = None,
    summary: str | None = None,
    following: str | None = None,
    attach: Sequence[str] = (),
    summarize: bool = False,
) -> pb.ThreadResponse:
    request = pb.UpdateThreadRequest(
        which=_which(thread),
        title=title,
        goal=goal,
        summary=summary,
        next=following,
        attach=attach,
        summarize=summarize,
    )
    notices = connection.refresh() if attach or summarize else []
    response: pb.ThreadResponse = connection.continuity().UpdateThread(request)
    response.notices.extend(notices)
    return response


def set_thread_state(
    connection: Connection, thread: str, state: Literal["active", "closed", "archived"]
) -> pb.ThreadResponse:
    request = pb.UpdateThreadRequest(
        which=_which(thread), state=pb.State.Value(f"STATE_{state.upper()}")
    )
    return connection.continuity().UpdateThread(request)


def thread_activity(
    connection: Connection, thread: str, limit: int | None = None, cursor: str | None = None
) -> pb.ListActivityResponse:
    return connection.continuity().ListActivity(
        pb.ListActivityRequest(which=_which(thread), limit=limit or 0, cursor=cursor or "")
    )


def acquire_lease(
    connection: Connection, thread: str, agent: str, seconds: int, steal: bool
) -> pb.ChangeLeaseResponse:
    return connection.continuity().ChangeLease(
        pb.ChangeLeaseRequest(
            which=_which(thread),
            change=pb.CHANGE_ACQUIRE,
            agent=agent.lower(),
            seconds=seconds,
            steal=steal,
        )
    )


def renew_lease(connection: Connection, thread: str, token: str) -> pb.ChangeLeaseResponse:
    return connection.continuity().ChangeLease(
        pb.ChangeLeaseRequest(which=_which(thread), change=pb.CHANGE_RENEW, token=token)
    )


def release_lease(
    connection: Connection, thread: str, token: str, steal: bool
) -> pb.ChangeLeaseResponse:
    return connection.continuity().ChangeLease(
        pb.ChangeLeaseRequest(
            which=_which(thread), change=pb.CHANGE_RELEASE, token=token, steal=steal
        )
    )


def create_checkpoint(
    connection: Connection,
    thread: str,
    label: str | None,
    goal: str | None,
    summary: str | None,
    following: str | None,
) -> pb.CheckpointResponse:
    if " " in thread.strip():
        raise usage(
            f"{thread!r} is not a thread's id.", "To name the checkpoint, write --label before it."
        )
    changes = pb.UpdateThreadRequest(
        which=_which(thread), goal=goal, summary=summary, next=following
    )
    request = pb.CreateCheckpointRequest(
        update=changes,
        label=label or "",
        tree=git_facts.work_tree(str(Path.cwd())),
        asking=connection.asking,
    )
    notices = connection.refresh()
    response: pb.CheckpointResponse = connection.continuity().CreateCheckpoint(request)
    response.notices.extend(notices)
    return response


def list_checkpoints(connection: Connection, thread: str) -> pb.ListCheckpointsResponse:
    return connection.continuity().ListCheckpoints(_which(thread))


def get_checkpoint(connection: Connection, checkpoint: str) -> pb.CheckpointResponse:
    return connection.continuity().GetCheckpoint(pb.CheckpointRequest(checkpoint=checkpoint))


def update_checkpoint(
    connection: Connection,
    checkpoint: str,
    label: str | None,
    goal: str | None,
    summary: str | None,
    following: str | None,
) -> pb.CheckpointResponse:
    return connection.continuity().UpdateCheckpoint(
        pb.UpdateCheckpointRequest(
            checkpoint=checkpoint, label=label, goal=goal, summary=summary, next=following
        )
    )


def restore_checkpoint(connection: Connection, checkpoint: str) -> pb.ThreadResponse:
    return connection.continuity().RestoreCheckpoint(pb.CheckpointRequest(checkpoint=checkpoint))


def _which(thread: str) -> pb.GetThreadRequest:
    return pb.GetThreadRequest(thread=thread, here=git_facts.place())
