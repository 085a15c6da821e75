"""thread"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gateway_cli.cli import options
from gateway_cli.cli.commands.continuing import Steal
from gateway_cli.terminal import output

if TYPE_CHECKING:
    from threadline.v1.continuity_pb2 import GetThreadRequest

app = typer.Typer(
    help="One piece of work, across the sessions of any agents.\n\nExample: threadline thread list"
)
lease = typer.Typer(
    help=(
        "Hold a thread by hand, as a script would.\n\n"
        "Example: threadline thread lease release --steal"
    )
)
app.add_typer(lease, name="lease")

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


def which(thread: str) -> "GetThreadRequest":
    from gateway_cli.git import facts as git_facts
    from threadline.v1.continuity_pb2 import GetThreadRequest

    return GetThreadRequest(thread=thread, here=git_facts.place())


def ask(
    context: typer.Context,
    method: str,
    request: Any,
    as_json: bool,
    show: Callable[[Any], None],
    refresh: bool = False,
) -> None:
    from gateway_cli.services.connection import connect

    with connect(context) as connection:
        notices = connection.refresh() if refresh else []
        response = getattr(connection.continuity(), method)(request)
    response.notices.extend(notices)
    (output.print_message if as_json else show)(response)
    output.notices(response.notices)


def show_thread(response: Any) -> None:
    from gateway_cli.terminal import thread_display

    thread_display.thread(response.thread)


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
    _list(
        context,
        where,
        ["active", "dormant", *["closed", "archived"] * every],
        limit,
        cursor,
        as_json,
    )


@app.command()
def stale(
    context: typer.Context,
    where: options.Repo = None,
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """List the dormant threads: open, and idle for 7 days.

    Example: threadline thread stale
    """
    _list(context, where, ["dormant"], limit, cursor, as_json)


@app.command()
def show(context: typer.Context, thread: ThreadId = "", as_json: options.Json = False) -> None:
    """Show a thread's notes, lease and sessions.

    Example: threadline thread show 7c1e
    """
    ask(context, "GetThread", which(thread), as_json, show_thread)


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
    from gateway_cli.git import facts as git_facts
    from threadline.v1.continuity_pb2 import CreateThreadRequest, Notes

    here = git_facts.existing_place(where)
    request = CreateThreadRequest(
        notes=Notes(title=title, goal=goal or ""), here=here, sessions=sessions
    )
    ask(context, "CreateThread", request, as_json, show_thread, refresh=bool(sessions))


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
    _update(context, thread, as_json, refresh=True, attach=sessions)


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
    _update(context, thread, as_json, title=title, goal=goal, summary=summary, next=following)


@app.command()
def summarize(context: typer.Context, thread: ThreadId = "", as_json: options.Json = False) -> None:
    """Derive a thread's summary from its sessions, and keep it in its notes.

    Example: threadline thread summarize
    """
    _update(context, thread, as_json, refresh=True, summarize=True)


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
    from gateway_cli.terminal import display
    from threadline.v1.continuity_pb2 import ListActivityRequest

    def show_rows(response: Any) -> None:
        display.table(
            [
                [(display.when(one.at), "dim"), (one.kind, "cyan"), (one.message, "")]
                for one in response.activity
            ]
        )
        display.more(response.next_cursor)

    ask(
        context,
        "ListActivity",
        ListActivityRequest(which=which(thread), limit=limit or 0, cursor=cursor or ""),
        as_json,
        show_rows,
    )


@app.command()
def close(context: typer.Context, thread: ThreadId = "", as_json: options.Json = False) -> None:
    """Mark a thread as done, and free its lease.

    Example: threadline thread close
    """
    _update(context, thread, as_json, state="STATE_CLOSED")


@app.command()
def reopen(
    context: typer.Context,
    thread: Annotated[str, typer.Argument(metavar="THREAD", help="Its id.")],
    as_json: options.Json = False,
) -> None:
    """Make a closed, archived or dormant thread active again.

    Example: threadline thread reopen 7c1e
    """
    _update(context, thread, as_json, state="STATE_ACTIVE")


@app.command()
def archive(context: typer.Context, thread: ThreadId = "", as_json: options.Json = False) -> None:
    """Put a thread aside, done or not. Nothing is deleted.

    Example: threadline thread archive 7c1e
    """
    _update(context, thread, as_json, state="STATE_ARCHIVED")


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
    _lease(
        context,
        thread,
        as_json,
        change="CHANGE_ACQUIRE",
        agent=agent.lower(),
        seconds=seconds,
        steal=steal,
    )


@lease.command()
def renew(
    context: typer.Context, token: Token, thread: ThreadId = "", as_json: options.Json = False
) -> None:
    """Keep a lease from expiring.

    Example: threadline thread lease renew --token 4be1
    """
    _lease(context, thread, as_json, change="CHANGE_RENEW", token=token)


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
    _lease(context, thread, as_json, change="CHANGE_RELEASE", token=token, steal=steal)


def _list(
    context: typer.Context,
    where: str | None,
    states: list[str],
    limit: int | None,
    cursor: str | None,
    as_json: bool,
) -> None:
    from gateway_cli.git import facts as git_facts
    from gateway_cli.terminal import display, thread_display
    from threadline.v1.continuity_pb2 import ListThreadsRequest, State

    def show_rows(response: Any) -> None:
        thread_display.rows(response.threads)
        if not response.threads:
            output.note(
                "No threads. `threadline switch AGENT` or `threadline thread create` makes one."
                if "active" in states
                else "No thread is dormant."
            )
        display.more(response.next_cursor)

    repo = "" if where is None else git_facts.place(options.repo_folder(context, where)).repo
    request = ListThreadsRequest(
        repo=repo,
        states=[State.Value(f"STATE_{one.upper()}") for one in states],
        limit=limit or 0,
        cursor=cursor or "",
    )
    ask(context, "ListThreads", request, as_json, show_rows)


def _update(
    context: typer.Context, thread: str, as_json: bool, refresh: bool = False, **changes: Any
) -> None:
    from threadline.v1.continuity_pb2 import UpdateThreadRequest

    ask(
        context,
        "UpdateThread",
        UpdateThreadRequest(which=which(thread), **changes),
        as_json,
        show_thread,
        refresh,
    )


def _lease(context: typer.Context, thread: str, as_json: bool, **change: Any) -> None:
    from threadline.v1.continuity_pb2 import ChangeLeaseRequest

    request = ChangeLeaseRequest(which=which(thread), **change)
    ask(
        context,
        "ChangeLease",
        request,
        as_json,
        lambda response: output.say(response.token or f"Thread {response.thread_id} is free."),
    )
