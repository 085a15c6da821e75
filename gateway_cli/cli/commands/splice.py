"""threadline splice"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.cli.port_options import Budget, DryRun, Folder, To


def splice(
    context: typer.Context,
    spans: Annotated[
        list[str],
        typer.Argument(metavar="ID[:A..B]...", help="Sessions, whole or by their events."),
    ],
    to: To,
    cwd: Folder = None,
    budget: Budget = "",
    dry_run: DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Compose a new session from spans of others. It works in the last one's folder.

    Example: threadline splice 3f2a9c1e:0..12 01a2abb4:6.. --to claude
    """
    from gateway_cli.operations.ports import splice_sessions
    from gateway_cli.terminal.handoffs import print_port

    with connected(context) as connection:
        print_port(splice_sessions(connection, spans, to, cwd, budget, dry_run), as_json)
