"""threadline workflow"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output


def workflow(
    context: typer.Context,
    session: Annotated[
        str,
        typer.Argument(
            metavar="ID", autocompletion=options.sessions, help="A session's id, or a run's."
        ),
    ],
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """Show Claude Code's workflow runs by phase, with the scripts that drove them.

    Example: threadline workflow 3f2a9c1e
    """
    from gateway_cli.operations.statistics import workflow_runs
    from gateway_cli.terminal.statistics import print_workflows

    with connected(context) as connection:
        reply = workflow_runs(connection, session, limit, cursor)
    output.answer(reply, as_json, print_workflows)
