"""task, board"""

import getpass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gateway_cli.cli import options
from gateway_cli.cli.commands.threads import ask
from gateway_cli.terminal import output
from threadline import locations
from threadline.errors import PARTLY_DONE, ThreadlineError, usage

if TYPE_CHECKING:
    from threadline.v1.work_pb2 import Place

app = typer.Typer(
    help="Share out work, and let git say when it has landed.\n\nExample: threadline task list"
)
board = typer.Typer(
    help="Notes between the agents of a repository.\n\nExample: threadline board read"
)

TaskId = Annotated[str, typer.Argument(metavar="TASK", help="Its id, or a unique start of it.")]
As = Annotated[
    str | None,
    typer.Option(
        "--as", metavar="NAME", help="Who you are. Default: the asking session, or the user."
    ),
]
To = Annotated[
    str, typer.Option(metavar="NAME", help="For this name, agent or session.", show_default=False)
]
About = Annotated[
    str, typer.Option("--task", metavar="TASK", help="About this task.", show_default=False)
]
Why = Annotated[
    str, typer.Option(metavar="TEXT", help="The reason, for the log.", show_default=False)
]
Steal = Annotated[bool, typer.Option("--steal", help="Even if someone else holds it.")]
Target = Annotated[
    str, typer.Option(metavar="BRANCH", help="Where it must land.", show_default=False)
]

_STATES = ("open", "claimed", "proposed", "landed", "dropped")


@app.command("open")
def open_(
    context: typer.Context,
    title: Annotated[str, typer.Argument(metavar="TITLE", help="What is to be done, in a line.")],
    details: Annotated[
        str, typer.Option(metavar="TEXT", help="The rest of it.", show_default=False)
    ] = "",
    to: To = "",
    target: Target = "",
    actor: As = None,
    where: options.Where = ".",
    as_json: options.Json = False,
) -> None:
    """Add a task to this repository.

    Example: threadline task open "Retry failed webhooks" --to codex
    """
    from gateway_cli.git import landing as git_landing
    from gateway_cli.terminal import task_display
    from threadline.v1.tasks_pb2 import OpenTaskRequest

    here = _place(where)
    if target and not git_landing.Clone(here.worktree).is_branch_name(target):
        raise usage("--target is not a branch's name.", "Give one such as main or release/2.")
    request = OpenTaskRequest(
        here=here, actor=_actor(context, actor), title=title, details=details, to=to, target=target
    )
    ask(context, "OpenTask", request, as_json, task_display.changed)


@app.command()
def claim(
    context: typer.Context,
    task: TaskId,
    steal: Steal = False,
    actor: As = None,
    where: options.Where = ".",
    as_json: options.Json = False,
) -> None:
    """Take an open task. The first claim wins, and every later one fails.

    Example: threadline task claim 7c1e
    """
    _move(context, _place(where), actor, as_json, task=task, move="MOVE_CLAIM", steal=steal)


@app.command()
def release(
    context: typer.Context,
    task: TaskId,
    why: Why = "",
    steal: Steal = False,
    actor: As = None,
    where: options.Where = ".",
    as_json: options.Json = False,
) -> None:
    """Give up a claim, and any proposal. The task is open again.

    Example: threadline task release 7c1e --why "Needs the staging keys"
    """
    _move(
        context,
        _place(where),
        actor,
        as_json,
        task=task,
        move="MOVE_RELEASE",
        text=why,
        steal=steal,
    )


@app.command()
def drop(
    context: typer.Context,
    task: TaskId,
    why: Why = "",
    steal: Steal = False,
    actor: As = None,
    where: options.Where = ".",
    as_json: options.Json = False,
) -> None:
    """End a task that will not land. Its log is kept.

    Example: threadline task drop 7c1e --why "Fixed upstream"
    """
    _move(
        context, _place(where), actor, as_json, task=task, move="MOVE_DROP", text=why, steal=steal
    )


@app.command()
def propose(
    context: typer.Context,
    task: TaskId,
    revision: Annotated[
        str, typer.Argument(metavar="[REVISION]", help="The branch or commit with the work.")
    ] = "HEAD",
    target: Target = "",
    actor: As = None,
    where: options.Where = ".",
    as_json: options.Json = False,
) -> None:
    """Offer committed work for a task that you hold, before it is merged.

    Example: threadline task propose 7c1e retry-webhooks
    """
    from gateway_cli.git import landing as git_landing
    from gateway_cli.services.connection import connect
    from threadline.v1.tasks_pb2 import GetTaskRequest

    here = _place(where)
    with connect(context) as connection:
        found = connection.continuity().GetTask(GetTaskRequest(here=here, task=task, limit=1)).task
    target = target or found.proposal.target or found.target
    proposal, fingerprint = git_landing.Clone(here.worktree).propose(revision, target)
    _move(
        context,
        here,
        actor,
        as_json,
        task=found.id,
        move="MOVE_PROPOSE",
        proposal=proposal,
        fingerprint=fingerprint,
    )


@app.command()
def verify(
    context: typer.Context,
    task: Annotated[
        str | None,
        typer.Argument(
            metavar="[TASK]", help="Exit 3 unless it landed. Default: every proposed one."
        ),
    ] = None,
    where: options.Where = ".",
    as_json: options.Json = False,
) -> None:
    """Ask git whether proposed work is on its target. Nothing else marks a task as landed.

    Example: threadline task verify 7c1e
    """
    from gateway_cli.git import landing as git_landing
    from gateway_cli.services.connection import connect
    from gateway_cli.terminal import task_display
    from threadline.v1 import tasks_pb2 as pb

    here, response = _place(where), pb.ListTasksResponse()
    clone, ids = git_landing.Clone(here.worktree), [] if task is None else [task]
    with connect(context) as connection:
        service, waiting = (
            connection.continuity(),
            pb.ListTasksRequest(here=here, states=[pb.STAGE_PROPOSED]),
        )
        while task is None:
            page = service.ListTasks(waiting)
            ids += [one.id for one in page.tasks]
            if not page.next_cursor:
                break
            waiting.cursor = page.next_cursor
        for one in ids:
            found = service.GetTask(pb.GetTaskRequest(here=here, task=one, limit=1))
            request = pb.VerifyTaskRequest(
                here=here, task=found.task.id, proposal=found.task.proposal
            )
            if found.task.state == pb.STAGE_PROPOSED:
                request.findings.extend(clone.findings(found.task.proposal, found.fingerprint))
            elif task is not None and found.task.state != pb.STAGE_LANDED:
                message = (
                    f"Task {found.task.id} is {task_display.state(found.task)}, with no"
                    " proposal to verify."
                )
                raise ThreadlineError(
                    "invalid_event", message, "Work is offered with `threadline task propose`."
                )
            verified = service.VerifyTask(request)
            response.tasks.append(verified.task)
            response.notices.extend(verified.notices)
    (output.print_message if as_json else task_display.verdicts)(response)
    output.notices(response.notices)
    if task is not None and response.tasks[0].state != pb.STAGE_LANDED:
        raise typer.Exit(PARTLY_DONE)


@app.command("list")
def list_(
    context: typer.Context,
    states: Annotated[
        list[str] | None,
        typer.Option("--state", metavar="STATE", help=f"One of {', '.join(_STATES)}. Repeatable."),
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Landed and dropped ones too.")] = False,
    where: options.Where = ".",
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """List this repository's unfinished tasks, newest first.

    Example: threadline task list --state open
    """
    from gateway_cli.terminal import task_display

    wanted = [one.lower() for one in states or (_STATES if every else ())]
    if not set(wanted) <= set(_STATES):
        raise usage("--state names no state of a task.", f"Choose from: {', '.join(_STATES)}.")
    request = _listing(where, limit, cursor, states=[f"STAGE_{one.upper()}" for one in wanted])
    ask(context, "ListTasks", request, as_json, task_display.listing)


@app.command()
def show(
    context: typer.Context,
    task: TaskId,
    where: options.Where = ".",
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """Show a task, its log and the notes about it.

    Example: threadline task show 7c1e
    """
    from gateway_cli.terminal import task_display
    from threadline.v1.tasks_pb2 import GetTaskRequest

    request = GetTaskRequest(here=_place(where), task=task, limit=limit or 0, cursor=cursor or "")
    ask(context, "GetTask", request, as_json, task_display.whole)


@app.command()
def inbox(
    context: typer.Context,
    actor: As = None,
    where: options.Where = ".",
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """List the tasks that you hold, and the open tasks and notes addressed to you.

    Example: threadline task inbox --as reviewer
    """
    from gateway_cli.terminal import task_display

    request = _listing(where, limit, cursor, inbox=_actor(context, actor))
    ask(context, "ListTasks", request, as_json, task_display.listing)


@app.command()
def debt(
    context: typer.Context,
    where: options.Where = ".",
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """List what was proposed and has not landed.

    Example: threadline task debt
    """
    from gateway_cli.services.connection import connect
    from gateway_cli.terminal import task_display

    request = _listing(where, limit, cursor, states=["STAGE_PROPOSED"])
    with connect(context) as connection:
        response = connection.continuity().ListTasks(request)
    if response.tasks:
        message = (
            "Some of this may have landed since it was last verified."
            " `threadline task verify` asks git."
        )
        response.notices.add(kind="not_verified", message=message)
    (output.print_message if as_json else task_display.verdicts)(response)
    output.notices(response.notices)


@board.command()
def post(
    context: typer.Context,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The note.")],
    to: To = "",
    task: About = "",
    actor: As = None,
    where: options.Where = ".",
    as_json: options.Json = False,
) -> None:
    """Leave a note for the other agents. It changes no task.

    Example: threadline board post "The schema changed: rebase first" --to codex
    """
    from gateway_cli.terminal import task_display
    from threadline.v1.tasks_pb2 import PostNoteRequest

    request = PostNoteRequest(
        here=_place(where), actor=_actor(context, actor), text=text, to=to, task=task
    )
    ask(context, "PostNote", request, as_json, lambda response: task_display.notes([response.note]))


@board.command()
def read(
    context: typer.Context,
    to: To = "",
    task: About = "",
    after: Annotated[
        int | None,
        typer.Option(
            min=0, callback=options.bounded, metavar="N", help="Only notes with a higher id."
        ),
    ] = None,
    where: options.Where = ".",
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """Read this repository's notes, newest first.

    Example: threadline board read --after 12
    """
    from gateway_cli.terminal import task_display
    from threadline.v1.tasks_pb2 import ReadBoardRequest

    request = ReadBoardRequest(
        here=_place(where),
        to=to,
        task=task,
        after=after or 0,
        limit=limit or 0,
        cursor=cursor or "",
    )
    ask(context, "ReadBoard", request, as_json, task_display.board)


def _move(
    context: typer.Context, here: "Place", actor: str | None, as_json: bool, **move: Any
) -> None:
    from gateway_cli.terminal import task_display
    from threadline.v1.tasks_pb2 import MoveTaskRequest

    request = MoveTaskRequest(here=here, actor=_actor(context, actor), **move)
    ask(context, "MoveTask", request, as_json, task_display.changed)


def _listing(where: str, limit: int | None, cursor: str | None, **which: Any) -> Any:
    from threadline.v1.tasks_pb2 import ListTasksRequest

    return ListTasksRequest(here=_place(where), limit=limit or 0, cursor=cursor or "", **which)


def _place(where: str) -> "Place":
    from gateway_cli.git import facts as git_facts
    from threadline.system import git_repository

    here = git_facts.existing_place(where)
    if not git_repository.find(here.worktree):
        message = f"Tasks and notes belong to a git repository, and {here.worktree} is not in one."
        raise usage(message, "Run this in the repository, or name it with --repo.")
    return here


def _actor(context: typer.Context, given: str | None) -> str:
    if given is not None:
        return given
    if context.obj.session:  # Only Codex sends one with each call.
        return f"codex:{context.obj.session}"
    for agent, session in locations.enclosing_sessions().items():
        return f"{agent}:{session}"
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise usage("This user has no name.", "Give one with --as.") from None
