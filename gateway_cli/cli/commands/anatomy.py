"""tree, workflow, tools, compaction and stats"""

from typing import Annotated, Any

import typer

from gateway_cli.cli import options
from gateway_cli.terminal import output


def tree(
    context: typer.Context,
    session: options.SessionId,
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """Show a session's family: its sub-agents, workflow runs, forks, ports and handoffs.

    Example: threadline tree 3f2a9c1e
    """
    from threadline.v1.anatomy_pb2 import TreeRequest

    _answer(
        context,
        "Tree",
        TreeRequest(session=session, limit=limit or 0, cursor=cursor or ""),
        as_json,
    )


def workflow(
    context: typer.Context,
    session: Annotated[
        str,
        typer.Argument(
            metavar="ID", autocompletion=options.sessions, help="A session's id, or a run's."
        ),
    ],
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """Show Claude Code's workflow runs by phase, with the scripts that drove them.

    Example: threadline workflow 3f2a9c1e
    """
    from threadline.v1.anatomy_pb2 import TreeRequest

    _answer(
        context,
        "Workflow",
        TreeRequest(session=session, limit=limit or 0, cursor=cursor or ""),
        as_json,
    )


def tools(
    context: typer.Context,
    session: Annotated[
        str,
        typer.Argument(
            metavar="[ID]",
            autocompletion=options.sessions,
            show_default=False,
            help="A session and its sub-agents.",
        ),
    ] = "",
    providers: options.Providers = None,
    repo: options.Repo = None,
    since: options.Since = None,
    until: options.Until = None,
    host: options.Host = None,
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """Count each agent's tool calls and failures, and show when they ran.

    Example: threadline tools 3f2a9c1e
    """
    from threadline.system import time_zone
    from threadline.v1.search_pb2 import ToolsRequest

    wanted = options.session_filter(providers, repo, since, until, host)
    request = ToolsRequest(
        session=session,
        filter=wanted,
        limit=limit or 0,
        cursor=cursor or "",
        time_zone=time_zone.local(),
    )
    _answer(context, "Tools", request, as_json)


def compaction(
    context: typer.Context,
    session: options.SessionId,
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """List where a session's context was compacted: why, at what size, and to which summary.

    Example: threadline compaction 3f2a9c1e
    """
    from threadline.v1.anatomy_pb2 import CompactionsRequest

    _answer(
        context,
        "Compactions",
        CompactionsRequest(session=session, limit=limit or 0, cursor=cursor or ""),
        as_json,
    )


def stats(
    context: typer.Context,
    providers: options.Providers = None,
    repo: options.Repo = None,
    since: options.Since = None,
    until: options.Until = None,
    host: options.Host = None,
    limit: options.Limit = None,
    as_json: options.Json = False,
) -> None:
    """Total sessions, prompts, tool calls and tokens by agent, repository, model and day.

    Example: threadline stats --since 2026-03-01
    """
    from threadline.system import time_zone
    from threadline.v1.search_pb2 import StatsRequest

    wanted = options.session_filter(providers, repo, since, until, host)
    _answer(
        context,
        "Stats",
        StatsRequest(filter=wanted, limit=limit or 0, time_zone=time_zone.local()),
        as_json,
    )


def _answer(context: typer.Context, method: str, request: Any, as_json: bool) -> None:
    from gateway_cli.services.connection import connect
    from gateway_cli.terminal import display
    from gateway_cli.terminal.anatomy_display import PRINTERS

    with connect(context) as connection:
        response = getattr(connection.search(), method)(request)
    if as_json:
        output.print_message(response)
    else:
        PRINTERS[method](response, connection.command)
        display.more(getattr(response, "next_cursor", ""))
    output.notices(response.notices)
