"""threadline thread"""

import sys
from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.cli.options import Steal
from gateway_cli.replies.plain_json import dump, plain
from gateway_cli.terminal import output
from threadline.text import count

_MOST_DAYS = 36_500

app = typer.Typer(
    help="One piece of work, across the sessions of any agents.\n\nExample: threadline thread list"
)
lease = typer.Typer(
    help=(
        "Hold a thread by hand, as a script would.\n\n"
        "Example: threadline thread lease release --steal"
    )
)
checkpoints = typer.Typer(
    help=(
        "A thread's notes at one moment.\n\n"
        'Example: threadline thread checkpoint create --label "Tests green"'
    )
)
app.add_typer(lease, name="lease")
app.add_typer(checkpoints, name="checkpoint")

ThreadId = Annotated[
    str,
    typer.Argument(metavar="[THREAD]", help="Default: the active one here.", show_default=False),
]
Title = Annotated[str | None, typer.Option(metavar="TEXT", help="What to call it.")]
Goal = Annotated[str | None, typer.Option(metavar="TEXT", help="What the work is for.")]
Summary = Annotated[str | None, typer.Option(metavar="TEXT", help="Where it stands.")]
Next = Annotated[str | None, typer.Option("--next", metavar="TEXT", help="What comes next.")]
Token = Annotated[
    str, typer.Option(metavar="TOKEN", help="What `acquire` printed.", show_default=False)
]
CheckpointId = Annotated[
    str, typer.Argument(metavar="CHECKPOINT", help="Its id, or a unique start of it.")
]
Label = Annotated[str | None, typer.Option(metavar="TEXT", help="What to call it.")]


@app.command("list")
def list_(
    context: typer.Context,
    where: options.Repo = None,
    every: Annotated[bool, typer.Option("--all", help="Closed and archived ones too.")] = False,
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """List the open threads, last active first.

    Example: threadline thread list --repo .
    """
    from gateway_cli.operations.threads import list_threads
    from gateway_cli.terminal.threads import print_threads

    states = ["active", "dormant"]
    if every:
        states += ["closed", "archived"]
    when_empty = "No threads. `threadline switch AGENT` or `threadline thread create` makes one."
    with connected(context) as connection:
        reply = list_threads(connection, where, states, limit, cursor)
    output.answer(reply, as_json, print_threads, when_empty)


@app.command()
def stale(
    context: typer.Context,
    days: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=0,
            max=_MOST_DAYS,
            help="List the open threads that have been idle for N days instead.",
        ),
    ] = None,
    where: options.Repo = None,
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """List the dormant threads: open, but idle for 7 days or left for another.

    Example: threadline thread stale --days 30
    """
    from gateway_cli.operations.threads import list_threads
    from gateway_cli.terminal.threads import print_threads

    states, when_empty = ["dormant"], "No thread is dormant."
    if days is not None:
        states.append("active")
        when_empty = f"No open thread has been idle for {count(days, 'day')}."
    with connected(context) as connection:
        reply = list_threads(connection, where, states, limit, cursor, days)
    output.answer(reply, as_json, print_threads, when_empty)


@app.command()
def show(context: typer.Context, thread: ThreadId = "", as_json: options.Json = False) -> None:
    """Show a thread's notes, lease and sessions.

    Example: threadline thread show 7c1e
    """
    from gateway_cli.operations.threads import get_thread
    from gateway_cli.terminal.threads import print_thread

    with connected(context) as connection:
        reply = get_thread(connection, thread)
    output.answer(reply, as_json, print_thread)


@app.command()
def create(
    context: typer.Context,
    title: Annotated[
        str,
        typer.Argument(metavar="[TITLE]", help="Default: its first session's.", show_default=False),
    ] = "",
    sessions: Annotated[
        list[str] | None,
        typer.Option("--session", metavar="ID", help="Attach this one. Repeatable."),
    ] = None,
    goal: Goal = None,
    where: options.Where = ".",
    as_json: options.Json = False,
) -> None:
    """Start a thread in this work tree and branch.

    Example: threadline thread create "Retry webhooks" --session 3f2a9c1e
    """
    from gateway_cli.operations.threads import create_thread
    from gateway_cli.terminal.threads import print_thread

    with connected(context) as connection:
        reply = create_thread(connection, where, title, goal, sessions)
    output.answer(reply, as_json, print_thread)


@app.command()
def attach(
    context: typer.Context,
    sessions: Annotated[
        list[str],
        typer.Argument(metavar="ID...", autocompletion=options.sessions, help="The sessions."),
    ],
    thread: options.Thread = "",
    as_json: options.Json = False,
) -> None:
    """Put sessions in a thread. Each leaves any other thread.

    Example: threadline thread attach 3f2a9c1e --thread 7c1e
    """
    from gateway_cli.operations.threads import update_thread
    from gateway_cli.terminal.threads import print_thread

    with connected(context) as connection:
        reply = update_thread(connection, thread, attach=sessions)
    output.answer(reply, as_json, print_thread)


@app.command()
def note(
    context: typer.Context,
    thread: ThreadId = "",
    title: Title = None,
    goal: Goal = None,
    summary: Summary = None,
    following: Next = None,
    as_json: options.Json = False,
) -> None:
    """Change a thread's notes. Every handoff of it carries them.

    Example: threadline thread note --next "Cap the delay at an hour"
    """
    from gateway_cli.operations.threads import update_thread
    from gateway_cli.terminal.threads import print_thread

    with connected(context) as connection:
        reply = update_thread(
            connection, thread, title=title, goal=goal, summary=summary, following=following
        )
    output.answer(reply, as_json, print_thread)


@app.command()
def summarize(context: typer.Context, thread: ThreadId = "", as_json: options.Json = False) -> None:
    """Derive a thread's summary from its sessions, and keep it in its notes.

    Example: threadline thread summarize
    """
    from gateway_cli.operations.threads import update_thread
    from gateway_cli.terminal.threads import print_thread

    with connected(context) as connection:
        reply = update_thread(connection, thread, summarize=True)
    output.answer(reply, as_json, print_thread)


@app.command()
def activity(
    context: typer.Context,
    thread: ThreadId = "",
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """Show what happened to a thread: sessions, handoffs, leases and checkpoints.

    Example: threadline thread activity
    """
    from gateway_cli.operations.threads import thread_activity
    from gateway_cli.terminal.threads import print_activity

    with connected(context) as connection:
        reply = thread_activity(connection, thread, limit, cursor)
    output.answer(reply, as_json, print_activity)


@app.command()
def close(context: typer.Context, thread: ThreadId = "", as_json: options.Json = False) -> None:
    """Mark a thread as done, and free its lease.

    Example: threadline thread close
    """
    from gateway_cli.operations.threads import set_thread_state
    from gateway_cli.terminal.threads import print_thread

    with connected(context) as connection:
        reply = set_thread_state(connection, thread, "closed")
    output.answer(reply, as_json, print_thread)


@app.command()
def reopen(
    context: typer.Context,
    thread: Annotated[str, typer.Argument(metavar="THREAD", help="Its id.")],
    as_json: options.Json = False,
) -> None:
    """Make a closed, archived or dormant thread active again.

    Example: threadline thread reopen 7c1e
    """
    from gateway_cli.operations.threads import set_thread_state
    from gateway_cli.terminal.threads import print_thread

    with connected(context) as connection:
        reply = set_thread_state(connection, thread, "active")
    output.answer(reply, as_json, print_thread)


@app.command()
def archive(context: typer.Context, thread: ThreadId = "", as_json: options.Json = False) -> None:
    """Put a thread aside, done or not. Nothing is deleted.

    Example: threadline thread archive 7c1e
    """
    from gateway_cli.operations.threads import set_thread_state
    from gateway_cli.terminal.threads import print_thread

    with connected(context) as connection:
        reply = set_thread_state(connection, thread, "archived")
    output.answer(reply, as_json, print_thread)


@lease.command()
def acquire(
    context: typer.Context,
    agent: Annotated[str, typer.Option("--agent", metavar="AGENT", help="Who will write.")],
    thread: ThreadId = "",
    seconds: Annotated[
        int,
        typer.Option(
            min=1, callback=options.bounded, metavar="N", help="How long it lasts unless renewed."
        ),
    ] = 900,
    steal: Steal = False,
    as_json: options.Json = False,
) -> None:
    """Take a thread's lease, and print the token that renews and releases it.

    Example: threadline thread lease acquire --agent codex
    """
    from gateway_cli.operations.threads import acquire_lease
    from gateway_cli.terminal.threads import print_lease

    with connected(context) as connection:
        reply = acquire_lease(connection, thread, agent, seconds, steal)
    output.answer(reply, as_json, print_lease)


@lease.command()
def renew(
    context: typer.Context, token: Token, thread: ThreadId = "", as_json: options.Json = False
) -> None:
    """Keep a lease from expiring.

    Example: threadline thread lease renew --token 4be1
    """
    from gateway_cli.operations.threads import renew_lease
    from gateway_cli.terminal.threads import print_lease

    with connected(context) as connection:
        reply = renew_lease(connection, thread, token)
    output.answer(reply, as_json, print_lease)


@lease.command()
def release(
    context: typer.Context,
    thread: ThreadId = "",
    token: Token = "",
    steal: Steal = False,
    as_json: options.Json = False,
) -> None:
    """Free a thread: with the lease's token, or with --steal.

    Example: threadline thread lease release --steal
    """
    from gateway_cli.operations.threads import release_lease
    from gateway_cli.terminal.threads import print_lease

    with connected(context) as connection:
        reply = release_lease(connection, thread, token, steal)
    output.answer(reply, as_json, print_lease)


@checkpoints.command("create")
def checkpoint_create(
    context: typer.Context,
    thread: ThreadId = "",
    label: Label = None,
    goal: Goal = None,
    summary: Summary = None,
    following: Next = None,
    as_json: options.Json = False,
) -> None:
    """Save a thread's notes, after any changes given here, with the state of git and of its
    sessions.

    With no thread here, it makes one as `switch` does.

    Example: threadline thread checkpoint create --label "Tests green" --next "Add the cap"
    """
    from gateway_cli.operations.threads import create_checkpoint
    from gateway_cli.terminal.threads import print_checkpoint

    with connected(context) as connection:
        reply = create_checkpoint(connection, thread, label, goal, summary, following)
    output.answer(reply, as_json, print_checkpoint)


@checkpoints.command("list")
def checkpoint_list(
    context: typer.Context, thread: ThreadId = "", as_json: options.Json = False
) -> None:
    """List a thread's checkpoints, newest first.

    Example: threadline thread checkpoint list
    """
    from gateway_cli.operations.threads import list_checkpoints
    from gateway_cli.terminal.threads import print_checkpoints

    with connected(context) as connection:
        reply = list_checkpoints(connection, thread)
    output.answer(reply, as_json, print_checkpoints)


@checkpoints.command("show")
def checkpoint_show(
    context: typer.Context, checkpoint: CheckpointId, as_json: options.Json = False
) -> None:
    """Show a checkpoint.

    Example: threadline thread checkpoint show 9d04
    """
    from gateway_cli.operations.threads import get_checkpoint
    from gateway_cli.terminal.threads import print_checkpoint

    with connected(context) as connection:
        reply = get_checkpoint(connection, checkpoint)
    output.answer(reply, as_json, print_checkpoint)


@checkpoints.command("update")
def checkpoint_update(
    context: typer.Context,
    checkpoint: CheckpointId,
    label: Label = None,
    goal: Goal = None,
    summary: Summary = None,
    following: Next = None,
    as_json: options.Json = False,
) -> None:
    """Change a checkpoint's label or notes.

    Example: threadline thread checkpoint update 9d04 --label "Before the rewrite"
    """
    from gateway_cli.operations.threads import update_checkpoint
    from gateway_cli.terminal.threads import print_checkpoint

    with connected(context) as connection:
        reply = update_checkpoint(connection, checkpoint, label, goal, summary, following)
    output.answer(reply, as_json, print_checkpoint)


@checkpoints.command("export")
def checkpoint_export(
    context: typer.Context,
    checkpoint: CheckpointId,
    out: options.OutOrStdout = None,
    as_json: options.Json = False,
) -> None:
    """Write a checkpoint as Markdown, or as JSON.

    Example: threadline thread checkpoint export 9d04 --out checkpoint.md
    """
    from gateway_cli.exports.destinations import destination
    from gateway_cli.operations.threads import get_checkpoint
    from gateway_cli.terminal.threads import checkpoint_markdown

    with connected(context) as connection:
        reply = get_checkpoint(connection, checkpoint)
    with destination(out, sys.stdout.buffer) as stream:
        if as_json or (out and out.suffix == ".json"):
            stream.write(dump(plain(reply)) + b"\n")
        else:
            stream.write(checkpoint_markdown(reply.checkpoint).encode())
    if out and as_json:
        output.print_json(plain(reply))
    elif out:
        output.note(f"Wrote {out}")


@checkpoints.command("restore")
def checkpoint_restore(
    context: typer.Context, checkpoint: CheckpointId, as_json: options.Json = False
) -> None:
    """Put back the thread's notes as they were. The work tree is never touched.

    Example: threadline thread checkpoint restore 9d04
    """
    from gateway_cli.operations.threads import restore_checkpoint
    from gateway_cli.terminal.threads import print_thread

    with connected(context) as connection:
        reply = restore_checkpoint(connection, checkpoint)
    output.answer(reply, as_json, print_thread)
