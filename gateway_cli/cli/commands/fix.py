"""threadline fix"""

import sys
from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output

_PIPED_CHARACTERS = 10_000


def fix(
    context: typer.Context,
    error: Annotated[
        list[str],
        typer.Argument(
            metavar="TEXT", help="The error's line, or a whole traceback. - reads it from stdin."
        ),
    ],
    providers: options.Providers = None,
    repo: options.Repo = None,
    since: options.Since = None,
    until: options.Until = None,
    host: options.Host = None,
    limit: options.Limit = None,
    as_json: options.Json = False,
) -> None:
    """Find where an error occurred before, and what was done until its command passed.

    Example: threadline fix "ModuleNotFoundError: No module named 'yaml'"
    """
    from gateway_cli.operations.filters import session_filter
    from gateway_cli.operations.provenance import find_fixes
    from gateway_cli.terminal.provenance import print_fixes

    if error == ["-"]:
        error = [sys.stdin.buffer.read().decode(errors="replace")[-_PIPED_CHARACTERS:]]
    wanted = session_filter(providers, repo, since, until, host)
    with connected(context) as connection:
        reply = find_fixes(connection, " ".join(error), wanted, limit)
    output.answer(reply, as_json, print_fixes, connection.command)
