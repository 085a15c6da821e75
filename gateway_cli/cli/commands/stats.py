"""threadline stats"""

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output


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
    """Total sessions, prompts, calls, tokens and cost by agent, repository, model and day.

    Example: threadline stats --since 2026-03-01
    """
    from gateway_cli.operations.filters import session_filter
    from gateway_cli.operations.statistics import total_usage
    from gateway_cli.terminal.statistics import print_stats

    wanted = session_filter(providers, repo, since, until, host)
    with connected(context) as connection:
        reply = total_usage(connection, wanted, limit)
    output.answer(reply, as_json, print_stats)
