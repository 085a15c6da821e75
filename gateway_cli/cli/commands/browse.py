"""list, show and repo"""

import re
from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.terminal import output
from threadline.errors import usage
from threadline.text import count


def list_(
    context: typer.Context,
    providers: options.Providers = None,
    repo: options.Repo = None,
    since: options.Since = None,
    until: options.Until = None,
    host: options.Host = None,
    subagents: Annotated[bool, typer.Option("--subagents", help="List sub-agents too.")] = False,
    missing: Annotated[
        bool, typer.Option("--missing", help="Only sessions whose source has vanished.")
    ] = False,
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    no_redact: options.NoRedact = False,
    as_json: options.Json = False,
) -> None:
    """List sessions, last active first.

    Example: threadline list --provider codex --since 2w
    """
    from gateway_cli.services.connection import connect
    from gateway_cli.terminal import display
    from threadline.config import delivery_status
    from threadline.v1.search_pb2 import ListSessionsRequest

    wanted = options.session_filter(providers, repo, since, until, host)
    request = ListSessionsRequest(
        filter=wanted,
        subagents=subagents,
        missing=missing,
        limit=limit or 0,
        cursor=cursor or "",
        raw=no_redact,
    )
    with connect(context) as connection:
        response = connection.search().ListSessions(request)
    response.notices.extend(delivery_status.notices(connection.data, connection.remote))
    if as_json:
        output.print_message(response)
    else:
        display.session_rows(response.sessions, "repo")
        if not response.sessions:
            is_filtered = missing or wanted.ByteSize()
            advice = "No sessions. `threadline sources` shows where threadline looks."
            output.note("No session passes these filters." if is_filtered else advice)
        display.more(response.next_cursor)
    output.notices(response.notices)


def show(
    context: typer.Context,
    session: options.SessionId,
    # An option cannot have an optional value, so the number is an argument.
    compaction: Annotated[
        int | None,
        typer.Argument(
            min=1, callback=options.bounded, metavar="[N]", help="Which one.", show_default=False
        ),
    ] = None,
    pre_compaction: Annotated[
        bool, typer.Option("--pre-compaction", help="Before the last compaction.")
    ] = False,
    span: Annotated[
        str | None,
        typer.Option(
            "--range", metavar="A..B", help="Events A to B, both included. Either may be left out."
        ),
    ] = None,
    around: Annotated[
        int | None,
        typer.Option(
            min=0,
            callback=options.bounded,
            metavar="SEQ",
            help="This event in full, and its neighbours.",
        ),
    ] = None,
    neighbours: Annotated[
        int,
        typer.Option(
            "--context",
            min=0,
            callback=options.bounded,
            metavar="N",
            help="Events on each side of --around.",
        ),
    ] = 3,
    last: Annotated[
        int | None,
        typer.Option(min=1, callback=options.bounded, metavar="N", help="The last N events."),
    ] = None,
    offset: Annotated[
        int,
        typer.Option(
            min=0,
            callback=options.bounded,
            metavar="N",
            help="Skip the first N characters of each text.",
        ),
    ] = 0,
    full: Annotated[bool, typer.Option("--full", help="Fold and cut nothing.")] = False,
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    no_redact: options.NoRedact = False,
    as_json: options.Json = False,
) -> None:
    """Read a session.

    Example: threadline show 3f2a9c1e --around 42
    """
    from gateway_cli.services.connection import connect
    from gateway_cli.terminal import display
    from threadline.v1.search_pb2 import ReadRequest

    if compaction and not pre_compaction:
        raise usage(
            f"{compaction} would be a compaction's number.",
            f"Write --pre-compaction {compaction}, or --around {compaction}.",
        )
    if (
        event := re.fullmatch(r"(.+)#(\d{1,9})", session)
    ) and around is None:  # As a brain names its source.
        session, around = event[1], int(event[2])
    first, final = _range(span)
    request = ReadRequest(
        session=session,
        first=first,
        last=final,
        around=around,
        context=neighbours,
        tail=last or 0,
        before_compaction=compaction or 0 if pre_compaction else None,
        full=full,
        offset=offset,
        limit=limit or 0,
        cursor=cursor or "",
        raw=no_redact,
    )
    with connect(context) as connection:
        response = connection.search().Read(request)
    if as_json:
        output.print_message(response)
    else:
        display.session_header(response.session)
        folded = [
            display.event(event, whole=full or event.seq == around) for event in response.events
        ]
        if span and not response.events:
            output.note(
                f"The range {span} holds no event."
                " `--last 10` shows the final ones, with their numbers."
            )
        if any(folded):
            output.note(("\nLong output is folded; --full shows it.", "dim"))
        display.more(response.next_cursor)
    output.notices(response.notices)


def repo(
    context: typer.Context,
    where: Annotated[
        str, typer.Argument(metavar="REPO", help="A path in the repository, or its name.")
    ] = ".",
    providers: options.Providers = None,
    since: options.Since = None,
    until: options.Until = None,
    host: options.Host = None,
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """Show one repository's timeline, across agents and worktrees.

    Example: threadline repo ~/work/parcel-api
    """
    from gateway_cli.services.connection import connect
    from gateway_cli.terminal import display
    from threadline.v1.search_pb2 import TimelineRequest

    request = TimelineRequest(
        filter=options.session_filter(providers, where, since, until, host),
        limit=limit or 0,
        cursor=cursor or "",
    )
    with connect(context) as connection:
        response = connection.search().Timeline(request)
    if as_json:
        output.print_message(response)
    elif not response.sessions:
        output.note(
            f"No sessions in {display.tilde(response.repo)}. `threadline list` shows the others."
        )
    else:
        output.say((display.tilde(response.repo), "bold"))
        for worktree in response.worktrees:
            if worktree != response.repo:
                output.say((f"also in {display.tilde(worktree)}", "dim"))
        for agent in response.agents:
            ends = (
                display.when(stamp, "%Y-%m-%d") for stamp in (agent.started_at, agent.updated_at)
            )
            days = " to ".join(dict.fromkeys(ends))
            work = f"{count(agent.session_count, 'session')}, {count(agent.prompt_count, 'prompt')}"
            output.say(f"{agent.provider}: {work}, {days}")
        output.say()
        display.session_rows(response.sessions, "branch")
        display.more(response.next_cursor)
    output.notices(response.notices)


def _range(typed: str | None) -> tuple[int | None, int | None]:
    if typed is None:
        return None, None
    if not (match := re.fullmatch(r"(\d{1,9})|(\d{1,9})?\.\.(\d{1,9})?", typed.strip())):
        raise usage(f"--range cannot read {typed!r}.", "Write 10..40, 10.. or ..40.")
    first, last = match[1] or match[2], match[1] or match[3]
    return int(first) if first else None, int(last) if last else None
