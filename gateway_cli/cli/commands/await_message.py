"""threadline await-message"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output
from threadline.errors import PARTLY_DONE


def await_message(
    context: typer.Context,
    session: options.SessionId,
    pattern: Annotated[
        str, typer.Argument(metavar="PATTERN", help="An RE2 regular expression. Case is ignored.")
    ],
    timeout: Annotated[
        int, typer.Option(min=0, max=600, metavar="SECONDS", help="How long to wait.")
    ] = 45,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """Wait until the person or the agent in a session says something that matches.

    It starts from now, or from the cursor of an earlier call or of `observe`. After the timeout it
    exits with 3.

    Example: threadline await-message 3f2a9c1e "tests (pass|fail)" --timeout 300
    """
    from gateway_cli.operations.live_events import wait_for_message
    from gateway_cli.terminal.live_events import print_awaited

    with connected(context) as connection:
        reply = wait_for_message(connection, session, pattern, timeout, cursor)
    output.answer(reply, as_json, print_awaited)
    if not reply.found.events:
        raise typer.Exit(PARTLY_DONE)
