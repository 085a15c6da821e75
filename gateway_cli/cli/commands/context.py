"""threadline context"""

from typing import TYPE_CHECKING

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output

if TYPE_CHECKING:
    from gateway_cli.operations.start_context import CurrentContext


def context_(
    context: typer.Context,
    where: options.Where = ".",
    thread: options.Thread = "",
    budget: options.Budget = "compact",
    as_json: options.Json = False,
) -> None:
    """Say what the work here is and where it stopped, as a starting agent is told.

    Example: threadline context --budget balanced
    """
    from gateway_cli.operations.start_context import current_context

    with connected(context) as connection:
        reply = current_context(connection, where, thread, budget)
    output.answer(reply, as_json, _print)


def _print(reply: "CurrentContext") -> None:
    if reply.written.text:
        output.say(reply.written.text)
