"""The options of the commands that carry work to an agent, and the steps that they share."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.replies.labels import tilde
from gateway_cli.replies.plain_json import plain
from gateway_cli.terminal import output
from threadline import agents
from threadline.errors import FolderGoneError
from threadline.text import one_line

if TYPE_CHECKING:
    from gateway_cli.operations.handover import Wish, Work
_ID_HELP = "A session's id. Default: this work tree's latest work, in its active thread or not."
OptionalId = Annotated[
    str | None, typer.Argument(metavar="[ID]", autocompletion=options.sessions, help=_ID_HELP)
]
Words = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[ID | WORDS]",
        autocompletion=options.sessions,
        help="A session's id or name, `last`, or words from it. In doubt, the picker opens.",
    ),
]
Goal = Annotated[
    str,
    typer.Option(
        metavar="TEXT",
        help="What the next agent should do. It ranks the evidence.",
        show_default=False,
    ),
]
From = Annotated[
    str,
    typer.Option(
        "--from",
        metavar="AGENT",
        autocompletion=options.providers,
        help="Take this agent's work.",
        show_default=False,
    ),
]
Folder = Annotated[
    Path | None,
    typer.Option("--cwd", metavar="DIR", help="Work there, not in the session's own folder."),
]
Launch = Annotated[bool, typer.Option("--launch", help="Run the agent.")]
Print = Annotated[bool, typer.Option("--print", help="Only print the command, also on a terminal.")]


def targets(incomplete: str) -> list[str]:
    return [name for name in agents.targets() if name.startswith(incomplete)]


To = Annotated[
    str,
    typer.Option(
        "--to",
        metavar="AGENT",
        autocompletion=targets,
        help="The agent that takes over.",
        show_default=False,
    ),
]


def launches(asked: bool, only_print: bool, as_json: bool) -> bool:
    return not only_print and (asked or _is_on_a_terminal(as_json))


def hand_over(context: typer.Context, work: "Work", wish: "Wish", as_json: bool) -> None:
    """Plan the handover, and then run the agent or print how to."""
    from gateway_cli.operations import handover
    from gateway_cli.terminal.handoffs import print_plan_details

    if wish.launch and _is_on_a_terminal(as_json):
        from gateway_cli.terminal import rivals

        wish = wish._replace(choose=rivals.chosen)
    try:
        with connected(context) as connection:
            planned = handover.hand_over(connection, work, wish)
    except FolderGoneError as error:
        if not (_is_on_a_terminal(as_json) and _agrees_to_work_here(error.message)):
            raise
        with connected(context) as connection:
            planned = handover.hand_over(connection, work, wish._replace(cwd=Path.cwd()))
    print_plan_details(planned)
    runs = wish.launch and planned.launch
    if as_json:
        output.print_json(plain(planned))
    elif not runs:
        output.say(handover.command_line(planned) if planned.launch else planned.path)
    if runs and (status := handover.launch(context.obj, planned)):
        output.note(f"{planned.launch[0]} ended with status {status}.")
        raise typer.Exit(1)


def _agrees_to_work_here(why: str) -> bool:
    output.note(why)
    return typer.confirm(f"Go on here, in {one_line(tilde(str(Path.cwd())))}?", default=True)


def _is_on_a_terminal(as_json: bool) -> bool:
    return not as_json and sys.stdin.isatty() and sys.stdout.isatty()
