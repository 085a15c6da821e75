"""threadline brief"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output


def brief(
    context: typer.Context,
    providers: options.Providers = None,
    repo: options.Repo = None,
    since: Annotated[
        str, typer.Option(metavar="WHEN", help="From 7d, 12h, today or a date.")
    ] = "48h",
    until: options.Until = None,
    host: options.Host = None,
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """Say what every agent did lately.

    Example: threadline brief --repo . --since 7d
    """
    from gateway_cli.operations.overview import recent_work
    from gateway_cli.terminal.overview import print_brief

    with connected(context) as connection:
        reply = recent_work(connection, providers, repo, since, until, host, limit, cursor)
    output.answer(reply, as_json, print_brief, is_filtered=any((providers, repo, until, host)))
