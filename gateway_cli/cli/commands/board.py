"""threadline board"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.cli.options import Addressee, As
from gateway_cli.terminal import output

app = typer.Typer(
    help="Notes between the agents of a repository.\n\nExample: threadline board read"
)
About = Annotated[
    str, typer.Option("--task", metavar="TASK", help="About this task.", show_default=False)
]


@app.command()
def post(
    context: typer.Context,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The note.")],
    to: Addressee = "",
    task: About = "",
    actor: As = None,
    where: options.Where = ".",
    as_json: options.Json = False,
) -> None:
    """Leave a note for the other agents. It changes no task.

    Example: threadline board post "The schema changed: rebase first" --to codex
    """
    from gateway_cli.operations.tasks import post_note
    from gateway_cli.terminal.tasks import print_note

    with connected(context) as connection:
        reply = post_note(connection, where, actor, text, to, task)
    output.answer(reply, as_json, print_note)


@app.command()
def read(
    context: typer.Context,
    to: Addressee = "",
    task: About = "",
    after: Annotated[
        int | None,
        typer.Option(
            min=0, callback=options.bounded, metavar="N", help="Only notes with a higher id."
        ),
    ] = None,
    where: options.Where = ".",
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """Read this repository's notes, newest first.

    Example: threadline board read --after 12
    """
    from gateway_cli.operations.tasks import read_board
    from gateway_cli.terminal.tasks import print_board

    with connected(context) as connection:
        reply = read_board(connection, where, to, task, after, limit, cursor)
    output.answer(reply, as_json, print_board)
