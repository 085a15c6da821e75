"""A repository's tasks and its board. `where` is a folder in it, and `actor` the caller's name."""

import getpass
from collections.abc import Sequence

from gateway_cli.git import facts as git_facts
from gateway_cli.git import landing as git_landing
from gateway_cli.operations.choices import TASK_STATES
from gateway_cli.operations.projects import absent_place
from gateway_cli.services.connection import Connection
from threadline import locations
from threadline.errors import ThreadlineError, usage
from threadline.system import git_repository
from threadline.v1 import tasks_pb2 as pb
from threadline.v1.work_pb2 import Place


def open_task(
    connection: Connection,
    where: str,
    actor: str | None,
    title: str,
    details: str = "",
    to: str = "",
    target: str = "",
) -> pb.TaskResponse:
    here = _place(where)
    if target and not git_landing.Clone(here.worktree).is_branch_name(target):
        raise usage("--target is not a branch's name.", "Give one such as main or release/2.")
    request = pb.OpenTaskRequest(
        here=here,
        actor=_actor(connection, actor),
        title=title,
        details=details,
        to=to,
        target=target,
    )
    return connection.continuity().OpenTask(request)


def claim_task(
    connection: Connection, where: str, actor: str | None, task: str, steal: bool = False
) -> pb.TaskResponse:
    return _move(
        connection,
        _place(where),
        actor,
        pb.MoveTaskRequest(task=task, move=pb.MOVE_CLAIM, steal=steal),
    )


def release_task(
    connection: Connection, where: str, actor: str | None, task: str, why: str, steal: bool = False
) -> pb.TaskResponse:
    request = pb.MoveTaskRequest(task=task, move=pb.MOVE_RELEASE, text=why, steal=steal)
    return _move(connection, _place(where), actor, request)


def drop_task(
    connection: Connection, where: str, actor: str | None, task: str, why: str, steal: bool = False
) -> pb.TaskResponse:
    request = pb.MoveTaskRequest(task=task, move=pb.MOVE_DROP, text=why, steal=steal)
    return _move(connection, _place(where), actor, request)


def propose_task(
    connection: Connection, where: str, actor: str | None, task: str, revision: str, target: str
) -> pb.TaskResponse:
    here = _place(where)
    found = connection.continuity().GetTask(pb.GetTaskRequest(here=here, task=task, limit=1)).task
    target = target or found.proposal.target or found.target
    proposal, fingerprint = git_landing.Clone(here.worktree).propose(revision, target)
    request = pb.MoveTaskRequest(
        task=found.id, move=pb.MOVE_PROPOSE, proposal=proposal, fingerprint=fingerprint
    )
    return _move(connection, here, actor, request)


def verify_tasks(connection: Connection, where: str, task: str | None) -> pb.ListTasksResponse:
    """Ask git whether a task has landed, or without one, each that is proposed."""
    here = _place(where)
    clone = git_landing.Clone(here.worktree)
    service = connection.continuity()
    response = pb.ListTasksResponse()
    ids = _proposed_ids(connection, here) if task is None else [task]
    for one in ids:
        found = service.GetTask(pb.GetTaskRequest(here=here, task=one, limit=1))
        request = pb.VerifyTaskRequest(here=here, task=found.task.id, proposal=found.task.proposal)
        if found.task.state == pb.STAGE_PROPOSED:
            request.findings.extend(clone.findings(found.task.proposal, found.fingerprint))
        elif task is not None and found.task.state != pb.STAGE_LANDED:
            message = (
                f"Task {found.task.id} is {task_state(found.task)}, with no proposal to verify."
            )
            raise ThreadlineError(
                "invalid_event", message, "Work is offered with `threadline task propose`."
            )
        verified = service.VerifyTask(request)
        response.tasks.append(verified.task)
        response.notices.extend(verified.notices)
    return response


def list_tasks(
    connection: Connection,
    where: str,
    states: Sequence[str] | None = None,
    limit: int | None = None,
    cursor: str | None = None,
) -> pb.ListTasksResponse:
    """List the tasks in these states, or without any the unfinished ones."""
    wanted = [one.lower() for one in states or ()]
    if not set(wanted) <= set(TASK_STATES):
        raise usage("--state names no state of a task.", f"Choose from: {', '.join(TASK_STATES)}.")
    request = pb.ListTasksRequest(
        here=_place_to_read(connection, where),
        states=[pb.Stage.Value(f"STAGE_{one.upper()}") for one in wanted],
        limit=limit or 0,
        cursor=cursor or "",
    )
    return connection.continuity().ListTasks(request)


def get_task(
    connection: Connection,
    where: str,
    task: str,
    limit: int | None = None,
    cursor: str | None = None,
) -> pb.GetTaskResponse:
    return connection.continuity().GetTask(
        pb.GetTaskRequest(
            here=_place_to_read(connection, where), task=task, limit=limit or 0, cursor=cursor or ""
        )
    )


def task_inbox(
    connection: Connection,
    where: str,
    actor: str | None,
    limit: int | None = None,
    cursor: str | None = None,
) -> pb.ListTasksResponse:
    return connection.continuity().ListTasks(
        pb.ListTasksRequest(
            here=_place_to_read(connection, where),
            inbox=_actor(connection, actor),
            limit=limit or 0,
            cursor=cursor or "",
        )
    )


def task_debt(
    connection: Connection, where: str, limit: int | None = None, cursor: str | None = None
) -> pb.ListTasksResponse:
    response = list_tasks(connection, where, ["proposed"], limit, cursor)
    if response.tasks:
        message = (
            "Some of this may have landed since it was last verified."
            " `threadline task verify` asks git."
        )
        response.notices.add(kind="not_verified", message=message)
    return response


def post_note(
    connection: Connection, where: str, actor: str | None, text: str, to: str = "", task: str = ""
) -> pb.PostNoteResponse:
    return connection.continuity().PostNote(
        pb.PostNoteRequest(
            here=_place(where), actor=_actor(connection, actor), text=text, to=to, task=task
        )
    )


def read_board(
    connection: Connection,
    where: str,
    to: str = "",
    task: str = "",
    after: int | None = None,
    limit: int | None = None,
    cursor: str | None = None,
) -> pb.ReadBoardResponse:
    return connection.continuity().ReadBoard(
        pb.ReadBoardRequest(
            here=_place_to_read(connection, where),
            to=to,
            task=task,
            after=after or 0,
            limit=limit or 0,
            cursor=cursor or "",
        )
    )


def task_state(task: pb.Task) -> str:
    return pb.Stage.Name(task.state).partition("_")[2].lower()


def _proposed_ids(connection: Connection, here: Place) -> list[str]:
    request = pb.ListTasksRequest(here=here, states=[pb.STAGE_PROPOSED])
    ids = []
    while True:
        page = connection.continuity().ListTasks(request)
        ids += [one.id for one in page.tasks]
        if not page.next_cursor:
            return ids
        request.cursor = page.next_cursor


def _move(
    connection: Connection, here: Place, actor: str | None, request: pb.MoveTaskRequest
) -> pb.TaskResponse:
    request.here.CopyFrom(here)
    request.actor = _actor(connection, actor)
    return connection.continuity().MoveTask(request)


def _place_to_read(connection: Connection, where: str) -> Place:
    """Reading needs no clone, so it also works for a repository on another machine."""
    return absent_place(connection, where) or _place(where)


def _place(where: str) -> Place:
    here = git_facts.existing_place(where)
    if not git_repository.find(here.worktree):
        message = f"Tasks and notes belong to a git repository, and {here.worktree} is not in one."
        raise usage(message, "Run this in the repository, or name it with --repo.")
    return here


def _actor(connection: Connection, given: str | None) -> str:
    if given is not None:
        return given
    if connection.caller.session:  # Only Codex sends one with each call.
        return f"codex:{connection.caller.session}"
    for agent, session in locations.enclosing_sessions().items():
        return f"{agent}:{session}"
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise usage("This user has no name.", "Give one with --as.") from None
