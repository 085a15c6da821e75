"""threadline import"""

from pathlib import Path
from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.replies.plain_json import plain
from gateway_cli.terminal import output
from threadline.errors import PARTLY_DONE


def import_(
    context: typer.Context,
    path: Annotated[
        Path, typer.Argument(metavar="PATH", help="A file, a folder or a zip.", readable=False)
    ],
    provider: Annotated[
        str | None,
        typer.Option(
            "--provider",
            "-p",
            metavar="NAME",
            autocompletion=options.providers,
            help="Read it as this format.",
        ),
    ] = None,
    remember: Annotated[
        bool, typer.Option("--remember", help="Also read what is new there at every scan.")
    ] = False,
    unremember: Annotated[
        bool, typer.Option("--no-remember", help="Stop doing so, and import nothing.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Archive history that no scan finds.

    It takes ChatGPT and Claude.ai exports, OpenSession, Continuum snapshots, threadline's JSON
    export, another archive's `db backup`, one transcript or database, an agent's folder or a whole
    home, and a git repository with Entire's checkpoints. Importing twice changes nothing.

    Example: threadline import ~/Downloads/chatgpt-export.zip
    """
    from gateway_cli.operations.collection import import_history
    from gateway_cli.terminal.collection import print_import

    with connected(context) as connection:
        result = import_history(connection, path, provider, remember, unremember)
    if as_json:
        output.print_json(plain(result))
    elif not unremember:
        print_import(result)
    output.notices(result.notices)
    if any(problem.incomplete for problem in result.problems):
        raise typer.Exit(PARTLY_DONE)
