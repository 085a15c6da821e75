"""threadline brief"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.operations.choices import BriefFormat
from gateway_cli.terminal import output


def brief(
    context: typer.Context,
    providers: options.Providers = None,
    repo: options.Repo = None,
    since: Annotated[
        str | None,
        typer.Option(
            metavar="WHEN",
            help="From 7d, 12h, today or a date. By default, 48 hours before the end.",
        ),
    ] = None,
    until: options.Until = None,
    host: options.Host = None,
    chosen: Annotated[
        BriefFormat, typer.Option("--format", "-f", help="md is Markdown, ready to paste.")
    ] = BriefFormat.text,
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """Say what every agent did in a period, by repository: a stand-up.

    Example: threadline brief --since yesterday --until yesterday --format md
    """
    from gateway_cli.operations.overview import recent_work
    from gateway_cli.terminal.standup import print_brief

    with connected(context) as connection:
        reply = recent_work(connection, providers, repo, since, until, host, limit, cursor)
    output.answer(reply, as_json, print_brief, chosen, is_filtered=any((providers, repo, host)))
