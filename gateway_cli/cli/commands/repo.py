"""threadline repo"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output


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
    from gateway_cli.operations.filters import session_filter
    from gateway_cli.operations.sessions import repo_timeline
    from gateway_cli.terminal.sessions import print_timeline

    wanted = session_filter(providers, where, since, until, host)
    with connected(context) as connection:
        reply = repo_timeline(connection, wanted, limit, cursor)
    output.answer(reply, as_json, print_timeline)
