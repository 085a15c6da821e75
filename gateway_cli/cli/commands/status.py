"""threadline status"""

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output

_AMBIGUOUS = 2


def status(
    context: typer.Context, where: options.Where = ".", as_json: options.Json = False
) -> None:
    """Show this work tree's thread. With several, it says AMBIGUOUS, lists them and exits with 2.

    Example: threadline status
    """
    from gateway_cli.operations.overview import work_status
    from gateway_cli.terminal.overview import print_status

    with connected(context) as connection:
        reply = work_status(connection, where)
    output.answer(reply, as_json, print_status)
    if reply.candidates:
        raise typer.Exit(_AMBIGUOUS)
