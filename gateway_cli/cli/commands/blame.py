"""threadline blame"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output


def blame(
    context: typer.Context,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A file that git tracks.")],
    lines: Annotated[
        str | None, typer.Option("--lines", "-L", metavar="A,B", help="Only these lines: 10,40.")
    ] = None,
    where: options.Where = ".",
    as_json: options.Json = False,
) -> None:
    """Say which conversation wrote each line, and why.

    Example: threadline blame src/retry.py -L 10,40
    """
    from gateway_cli.operations.provenance import blame_lines
    from gateway_cli.terminal.provenance import print_blame

    with connected(context) as connection:
        reply = blame_lines(connection, file, lines, where)
    output.answer(reply, as_json, print_blame, connection.command)
