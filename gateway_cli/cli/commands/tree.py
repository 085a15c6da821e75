"""threadline tree"""

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output


def tree(
    context: typer.Context,
    session: options.SessionId,
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """Show a session's family: its sub-agents, workflow runs, forks, ports and handoffs.

    Example: threadline tree 3f2a9c1e
    """
    from gateway_cli.operations.statistics import session_tree
    from gateway_cli.terminal.statistics import print_tree

    with connected(context) as connection:
        reply = session_tree(connection, session, limit, cursor)
    output.answer(reply, as_json, print_tree, connection.command)
