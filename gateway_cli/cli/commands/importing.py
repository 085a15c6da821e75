"""import"""

from pathlib import Path
from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.terminal import output
from threadline.errors import PARTLY_DONE
from threadline.text import count

_NAMED = 5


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
    export, one transcript or database, and an agent's folder or a whole home. Importing twice
    changes nothing.

    Example: threadline import ~/Downloads/chatgpt-export.zip
    """
    from gateway_cli.services.connection import connect
    from gateway_cli.terminal import display
    from gateway_cli.terminal.progress import follow
    from threadline.v1.ingest_pb2 import ImportRequest

    request = ImportRequest(
        path=str(path.expanduser().resolve()),
        provider=(provider or "").lower(),
        remember=remember,
        unremember=unremember,
    )
    with connect(context) as connection:
        result = follow(connection.ingest().Import(request))
    if as_json:
        output.print_message(result)
    elif not unremember:
        formats = f" ({', '.join(result.providers)})" * bool(result.providers)
        output.say(
            f"Sessions: {result.added:,} added, {result.updated:,} updated, {result.unchanged:,}"
            f" unchanged{formats}"
        )
        for session in result.session_ids[:_NAMED]:
            output.say((f"  {session}", "cyan"))
        if len(result.session_ids) > _NAMED:
            output.say((f"  and {count(len(result.session_ids) - _NAMED, 'other')}", "dim"))
        display.problems(result.problems)
    output.notices(result.notices)
    if any(problem.incomplete for problem in result.problems):
        raise typer.Exit(PARTLY_DONE)
