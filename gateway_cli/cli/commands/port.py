"""threadline port"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.cli.port_options import Budget, DryRun, Folder, To


def port(
    context: typer.Context,
    session: options.SessionId,
    to: To,
    cwd: Folder = None,
    budget: Budget = "",
    copy_instructions: Annotated[
        bool,
        typer.Option(
            "--copy-instructions", help="With --cwd: copy AGENTS.md and the like, replacing none."
        ),
    ] = False,
    dry_run: DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Write a session's conversation as a new session that another agent resumes.

    Example: threadline port 3f2a9c1e --to codex
    """
    from gateway_cli.operations.ports import port_session
    from gateway_cli.terminal.handoffs import print_port

    with connected(context) as connection:
        outcome = port_session(connection, session, to, cwd, budget, copy_instructions, dry_run)
    print_port(outcome, as_json)
