"""threadline lessons"""

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output


def lessons(
    context: typer.Context,
    providers: options.Providers = None,
    repo: options.Repo = None,
    since: options.Since = None,
    until: options.Until = None,
    host: options.Host = None,
    limit: options.Limit = None,
    as_json: options.Json = False,
) -> None:
    """Find what you keep having to say, and the mistakes that agents keep making.

    It prints lines for AGENTS.md or CLAUDE.md, without what those already say, and never edits
    them.

    Example: threadline lessons --repo .
    """
    from gateway_cli.operations.filters import session_filter
    from gateway_cli.operations.lessons import find_lessons
    from gateway_cli.terminal.lessons import print_lessons

    wanted = session_filter(providers, repo, since, until, host)
    with connected(context) as connection:
        reply = find_lessons(connection, wanted, limit)
    output.answer(reply, as_json, print_lessons, connection.command)
