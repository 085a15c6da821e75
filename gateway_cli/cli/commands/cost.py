"""threadline cost"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output


def cost(
    context: typer.Context,
    by: Annotated[
        list[str] | None,
        typer.Option(
            "--by",
            metavar="GROUPING",
            help="One or two of day (the default), week, month, repo, model, agent and session.",
        ),
    ] = None,
    providers: options.Providers = None,
    repo: options.Repo = None,
    since: options.Since = None,
    until: options.Until = None,
    host: options.Host = None,
    tags: options.Tags = None,
    starred: options.Starred = False,
    limit: options.Limit = None,
    as_json: options.Json = False,
) -> None:
    """Show what the tokens would cost at the API's list prices, and the latest quota.

    Example: threadline cost --by month,model --since 2026-03-01
    """
    from gateway_cli.operations.costs import total_cost
    from gateway_cli.operations.filters import session_filter
    from gateway_cli.terminal.costs import print_cost

    wanted = session_filter(providers, repo, since, until, host, tags=tags, starred=starred)
    with connected(context) as connection:
        reply = total_cost(connection, wanted, by or ["day"], limit)
    output.answer(reply, as_json, print_cost)
