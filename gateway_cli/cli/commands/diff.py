"""threadline diff"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output


def diff(
    context: typer.Context,
    session: options.SessionId,
    path: Annotated[
        str, typer.Argument(metavar="[PATH]", help="Only this file.", show_default=False)
    ] = "",
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    no_redact: options.NoRedact = False,
    as_json: options.Json = False,
) -> None:
    """Show what a session changed in each file, from the archive alone.

    Example: threadline diff 3f2a9c1e src/retry.py
    """
    from gateway_cli.operations.provenance import session_diff
    from gateway_cli.terminal.provenance import print_diffs

    with connected(context) as connection:
        reply = session_diff(connection, session, path, limit, cursor, no_redact)
    output.answer(reply, as_json, print_diffs, path)
