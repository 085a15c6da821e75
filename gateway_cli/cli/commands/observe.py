"""threadline observe"""

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output


def observe(
    context: typer.Context,
    session: options.SessionId,
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """Read a session's new events since a cursor, or without one its last few.

    Example: threadline observe 3f2a9c1e
    """
    from gateway_cli.operations.live_events import observe_session
    from gateway_cli.terminal.live_events import print_observed

    with connected(context) as connection:
        reply = observe_session(connection, session, limit, cursor)
    output.answer(reply, as_json, print_observed)
