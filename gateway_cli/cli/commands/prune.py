"""threadline prune"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.cli.port_options import DryRun


def prune(
    context: typer.Context,
    session: options.SessionId,
    keep_last: Annotated[
        int,
        typer.Option(
            min=0, callback=options.bounded, metavar="N", help="Keep the last N tool calls whole."
        ),
    ] = 10,
    drop_thinking: Annotated[
        bool, typer.Option("--drop-thinking", help="Leave out the reasoning too.")
    ] = False,
    dry_run: DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Make a smaller copy that its agent resumes: old tool payloads become markers. Nothing in it
    is masked.

    Example: threadline prune 3f2a9c1e --keep-last 5
    """
    from gateway_cli.operations.ports import prune_session
    from gateway_cli.terminal.handoffs import print_port

    with connected(context) as connection:
        print_port(prune_session(connection, session, keep_last, drop_thinking, dry_run), as_json)
