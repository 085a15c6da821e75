"""threadline restore"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.cli.port_options import DryRun


def restore(
    context: typer.Context,
    session: options.SessionId,
    generation: Annotated[
        int | None,
        typer.Option(
            min=1, callback=options.bounded, metavar="N", help="From 1. Default: the latest."
        ),
    ] = None,
    dry_run: DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Put back a session that its agent deleted, with its side files and the sessions that it
    needs.

    Example: threadline restore 3f2a9c1e
    """
    from gateway_cli.operations.ports import restore_session
    from gateway_cli.terminal.handoffs import print_port

    with connected(context) as connection:
        print_port(restore_session(connection, session, generation, dry_run), as_json)
