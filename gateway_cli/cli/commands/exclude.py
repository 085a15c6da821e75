"""threadline exclude"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output


def exclude(
    context: typer.Context,
    folders: Annotated[
        list[str] | None,
        typer.Argument(metavar="DIR...", help="Folders, or globs in quotes. With none, list them."),
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Archive these again.")] = False,
    as_json: options.Json = False,
) -> None:
    """Keep a project out of the archive, with its worktrees, clones and sub-agents.

    What is already archived stays until you run `threadline forget --repo DIR`.

    Example: threadline exclude ~/clients/acme
    """
    from gateway_cli.operations.exclusions import exclude_folders
    from gateway_cli.terminal.collection import print_exclusions

    with connected(context) as connection:
        reply = exclude_folders(connection, folders, remove)
    output.answer(reply, as_json, print_exclusions, remove)
