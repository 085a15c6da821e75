"""threadline tools"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output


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
    from gateway_cli.operations.filters import session_filter
    from gateway_cli.operations.statistics import tool_use
    from gateway_cli.terminal.statistics import print_tools

    wanted = session_filter(providers, repo, since, until, host)
    with connected(context) as connection:
        reply = tool_use(connection, session, wanted, limit, cursor)
    output.answer(reply, as_json, print_tools)
