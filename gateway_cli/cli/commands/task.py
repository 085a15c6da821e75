"""threadline task"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.cli.options import Addressee, As
from gateway_cli.operations.choices import TASK_STATES
from gateway_cli.terminal import output
from threadline.errors import PARTLY_DONE

app = typer.Typer(
    help="Share out work, and let git say when it has landed.\n\nExample: threadline task list"
)
TaskId = Annotated[str, typer.Argument(metavar="TASK", help="Its id, or a unique start of it.")]
Why = Annotated[
    str, typer.Option(metavar="TEXT", help="The reason, for the log.", show_default=False)
]
Steal = Annotated[bool, typer.Option("--steal", help="Even if someone else holds it.")]
Target = Annotated[
    str, typer.Option(metavar="BRANCH", help="Where it must land.", show_default=False)
]


@app.command("open")
def open_(
    context: typer.Context,
    title: Annotated[str, typer.Argument(metavar="TITLE", help="What is to be done, in a line.")],
    details: Annotated[
        str, typer.Option(metavar="TEXT", help="The rest of it.", show_default=False)
    ] = "",
    to: Addressee = "",
    target: Target = "",
    actor: As = None,
    where: options.Where = ".",
    as_json: options.Json = False,
) -> None:
    """Add a task to this repository.

    Example: threadline task open "Retry failed webhooks" --to codex
    """
    from gateway_cli.operations.tasks import open_task
    from gateway_cli.terminal.tasks import print_changed_task

    with connected(context) as connection:
        reply = open_task(connection, where, actor, title, details, to, target)
    output.answer(reply, as_json, print_changed_task)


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
    from gateway_cli.operations.tasks import claim_task
    from gateway_cli.terminal.tasks import print_changed_task

    with connected(context) as connection:
        reply = claim_task(connection, where, actor, task, steal)
    output.answer(reply, as_json, print_changed_task)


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
    from gateway_cli.operations.tasks import release_task
    from gateway_cli.terminal.tasks import print_changed_task

    with connected(context) as connection:
        reply = release_task(connection, where, actor, task, why, steal)
    output.answer(reply, as_json, print_changed_task)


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
    from gateway_cli.operations.tasks import drop_task
    from gateway_cli.terminal.tasks import print_changed_task

    with connected(context) as connection:
        reply = drop_task(connection, where, actor, task, why, steal)
    output.answer(reply, as_json, print_changed_task)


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
    from gateway_cli.operations.tasks import propose_task
    from gateway_cli.terminal.tasks import print_changed_task

    with connected(context) as connection:
        reply = propose_task(connection, where, actor, task, revision, target)
    output.answer(reply, as_json, print_changed_task)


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
    from gateway_cli.operations.tasks import task_state, verify_tasks
    from gateway_cli.terminal.tasks import print_verdicts

    with connected(context) as connection:
        reply = verify_tasks(connection, where, task)
    output.answer(reply, as_json, print_verdicts)
    if task is not None and task_state(reply.tasks[0]) != "landed":
        raise typer.Exit(PARTLY_DONE)


@app.command("list")
def list_(
    context: typer.Context,
    states: Annotated[
        list[str] | None,
        typer.Option(
            "--state", metavar="STATE", help=f"One of {', '.join(TASK_STATES)}. Repeatable."
        ),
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
    from gateway_cli.operations.tasks import list_tasks
    from gateway_cli.terminal.tasks import print_tasks

    if every and not states:
        states = list(TASK_STATES)
    with connected(context) as connection:
        reply = list_tasks(connection, where, states, limit, cursor)
    output.answer(reply, as_json, print_tasks)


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
    from gateway_cli.operations.tasks import get_task
    from gateway_cli.terminal.tasks import print_task

    with connected(context) as connection:
        reply = get_task(connection, where, task, limit, cursor)
    output.answer(reply, as_json, print_task)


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
    from gateway_cli.operations.tasks import task_inbox
    from gateway_cli.terminal.tasks import print_tasks

    with connected(context) as connection:
        reply = task_inbox(connection, where, actor, limit, cursor)
    output.answer(reply, as_json, print_tasks)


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
    from gateway_cli.operations.tasks import task_debt
    from gateway_cli.terminal.tasks import print_verdicts

    with connected(context) as connection:
        reply = task_debt(connection, where, limit, cursor)
    output.answer(reply, as_json, print_verdicts)
