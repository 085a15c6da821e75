"""threadline watch"""

import signal
import sys
from contextlib import suppress
from typing import Annotated

import typer

from gateway_cli.cli.connections import connected
from gateway_cli.replies.plain_json import plain
from gateway_cli.terminal import output
from threadline.errors import ThreadlineError


def watch(
    context: typer.Context,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a JSON object on a line for each change.")
    ] = False,
) -> None:
    """Keep the archive current, and print each session as it changes.

    Example: threadline watch
    """
    from gateway_cli.operations.collection import watch_history
    from gateway_cli.operations.sessions import read_session
    from gateway_cli.terminal.live_events import print_change

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), connected(context) as connection:
        for update in watch_history(connection):
            if not update.changes:
                output.note("Watching. Press Ctrl-C to stop.")
            elif as_json:
                output.print_json(plain(update))
                continue
            for change in update.changes:
                with suppress(ThreadlineError):  # It may have been forgotten since.
                    session = read_session(connection, change.session_id, limit=1).session
                    print_change(session, change.new_events)
            sys.stdout.flush()
