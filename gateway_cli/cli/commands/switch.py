"""threadline switch"""

from enum import StrEnum
from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.handover_options import (
    Folder,
    From,
    Goal,
    Launch,
    OptionalId,
    Print,
    hand_over,
    launches,
    targets,
)
from gateway_cli.cli.options import Budget, Steal


class Mode(StrEnum):
    handoff = "handoff"
    transcript = "transcript"


def switch(
    context: typer.Context,
    to: Annotated[
        str,
        typer.Argument(metavar="AGENT", autocompletion=targets, help="The agent that takes over."),
    ],
    session: OptionalId = None,
    where: options.Where = ".",
    thread: options.Thread = "",
    source: From = "",
    goal: Goal = "",
    mode: Annotated[
        Mode, typer.Option(help="Summarize the work, or port the conversation itself.")
    ] = Mode.handoff,
    budget: Budget = "",
    cwd: Folder = None,
    launch: Launch = False,
    only_print: Print = False,
    steal: Steal = False,
    as_json: options.Json = False,
) -> None:
    """Move the latest work here, with its thread and lease, to another agent.

    If that work has no thread, it makes one. On a terminal it runs the agent.

    Example: threadline switch codex
    """
    from gateway_cli.operations.handover import Wish, Work

    sessions = [session] if session else []
    work = Work("switch", where, sessions, thread, source, to, transcript=mode == Mode.transcript)
    wish = Wish(goal, budget, cwd, launches(launch, only_print, as_json), steal)
    hand_over(context, work, wish, as_json)
