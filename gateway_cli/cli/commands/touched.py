"""threadline touched"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output


def touched(
    context: typer.Context,
    path: Annotated[
        str, typer.Argument(metavar="PATH", help="A file or a folder. It need not exist any more.")
    ],
    edits: Annotated[bool, typer.Option("--edits", help="Leave out reads.")] = False,
    where: options.Where = ".",
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """List every session that read or edited a file, in any worktree.

    Example: threadline touched src/retry.py
    """
    from gateway_cli.operations.provenance import find_touches
    from gateway_cli.terminal.provenance import print_touches

    with connected(context) as connection:
        reply = find_touches(connection, path, where, edits, limit, cursor)
    output.answer(reply, as_json, print_touches)
