"""threadline handoff"""

import typer

from gateway_cli.cli import options
from gateway_cli.cli.handover_options import (
    Folder,
    From,
    Goal,
    Launch,
    OptionalId,
    Print,
    To,
    hand_over,
)
from gateway_cli.cli.options import Budget, Steal


def handoff(
    context: typer.Context,
    to: To,
    session: OptionalId = None,
    source: From = "",
    where: options.Where = ".",
    thread: options.Thread = "",
    goal: Goal = "",
    budget: Budget = "balanced",
    cwd: Folder = None,
    launch: Launch = False,
    only_print: Print = False,
    steal: Steal = False,
    as_json: options.Json = False,
) -> None:
    """Write what another agent needs to take over, and print the command that starts it.

    Example: threadline handoff 3f2a9c1e --to codex --budget compact
    """
    from gateway_cli.operations.handover import Wish, Work

    work = Work("handoff", where, [session] if session else [], thread, source, to)
    hand_over(context, work, Wish(goal, budget, cwd, launch and not only_print, steal), as_json)
