"""threadline compaction"""

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output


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
    from gateway_cli.operations.statistics import list_compactions
    from gateway_cli.terminal.statistics import print_compactions

    with connected(context) as connection:
        reply = list_compactions(connection, session, limit, cursor)
    output.answer(reply, as_json, print_compactions, connection.command)
