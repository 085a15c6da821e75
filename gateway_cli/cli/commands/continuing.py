"""continue, switch, handoff, resume and merge"""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from gateway_cli.cli import options
from gateway_cli.terminal import output
from threadline import agents

_ID_HELP = "A session's id. Default: this work tree's latest work, in its active thread or not."
OptionalId = Annotated[
    str | None, typer.Argument(metavar="[ID]", autocompletion=options.sessions, help=_ID_HELP)
]
Goal = Annotated[
    str,
    typer.Option(
        metavar="TEXT",
        help="What the next agent should do. It ranks the evidence.",
        show_default=False,
    ),
]
Budget = Annotated[
    str,
    typer.Option(
        metavar="SIZE", help="A hard cap: compact (2k tokens), balanced (6k), full (20k) or Nk."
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
Steal = Annotated[
    bool,
    typer.Option("--steal", help="Take the thread's lease from another agent. It is recorded."),
]


class Mode(StrEnum):
    handoff = "handoff"
    transcript = "transcript"


def _targets(incomplete: str) -> list[str]:
    return [name for name in agents.targets() if name.startswith(incomplete)]


To = Annotated[
    str,
    typer.Option(
        "--to",
        metavar="AGENT",
        autocompletion=_targets,
        help="The agent that takes over.",
        show_default=False,
    ),
]


def continue_(
    context: typer.Context,
    session: OptionalId = None,
    where: options.Where = ".",
    thread: options.Thread = "",
    source: From = "",
    to: To = "",
    goal: Goal = "",
    budget: Budget = "balanced",
    cwd: Folder = None,
    launch: Launch = False,
    only_print: Print = False,
    steal: Steal = False,
    as_json: options.Json = False,
) -> None:
    """Go on with the work: by the agent's own resume if it can, and by a handoff if not.

    It says why it chose that work. On a terminal it asks when in doubt, and runs the agent.

    Example: threadline continue
    """
    which = {
        "sessions": [session] if session else [],
        "thread": thread,
        "from_agent": source,
        "to_agent": to,
    }
    launch = _launches(launch, only_print, as_json)
    _carry(
        context,
        "continue",
        which,
        where,
        as_json,
        goal=goal,
        budget=budget,
        cwd=cwd,
        launch=launch,
        steal=steal,
    )


def switch(
    context: typer.Context,
    to: Annotated[
        str,
        typer.Argument(metavar="AGENT", autocompletion=_targets, help="The agent that takes over."),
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
    """Move the active thread, with its lease, to another agent.

    With no thread, it makes one from this work tree's latest session. On a terminal it runs the
    agent.

    Example: threadline switch codex
    """
    which: dict[str, Any] = {"thread": thread, "from_agent": source, "to_agent": to}
    which |= {"sessions": [session] if session else [], "transcript": mode == Mode.transcript}
    launch = _launches(launch, only_print, as_json)
    _carry(
        context,
        "switch",
        which,
        where,
        as_json,
        goal=goal,
        budget=budget,
        cwd=cwd,
        launch=launch,
        steal=steal,
    )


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
    which = {
        "sessions": [session] if session else [],
        "thread": thread,
        "from_agent": source,
        "to_agent": to,
    }
    launch = launch and not only_print
    _carry(
        context,
        "handoff",
        which,
        where,
        as_json,
        goal=goal,
        budget=budget,
        cwd=cwd,
        launch=launch,
        steal=steal,
    )


def resume(
    context: typer.Context,
    session: options.SessionId,
    cwd: Folder = None,
    launch: Launch = False,
    only_print: Print = False,
    steal: Steal = False,
    as_json: options.Json = False,
) -> None:
    """Reopen a session with its agent's own command, in its own folder.

    Example: threadline resume 3f2a9c1e
    """
    launch = _launches(launch, only_print, as_json)
    _carry(
        context,
        "resume",
        {"sessions": [session]},
        ".",
        as_json,
        cwd=cwd,
        launch=launch,
        steal=steal,
    )


def merge(
    context: typer.Context,
    sessions: Annotated[
        list[str],
        typer.Argument(metavar="ID...", autocompletion=options.sessions, help="Two or more."),
    ],
    to: To = "",
    thread: options.Thread = "",
    title: Annotated[
        str, typer.Option(metavar="TEXT", help="The thread's title.", show_default=False)
    ] = "",
    goal: Goal = "",
    budget: Budget = "balanced",
    cwd: Folder = None,
    launch: Launch = False,
    only_print: Print = False,
    steal: Steal = False,
    as_json: options.Json = False,
) -> None:
    """Make one thread, and one handoff, of several sessions.

    Example: threadline merge 3f2a9c1e 01a2abb4 --to claude
    """
    which = {"sessions": sessions, "thread": thread, "to_agent": to}
    _carry(
        context,
        "merge",
        which,
        ".",
        as_json,
        goal=goal,
        budget=budget,
        cwd=cwd,
        launch=launch and not only_print,
        steal=steal,
        title=title,
    )


def _launches(asked: bool, only_print: bool, as_json: bool) -> bool:
    return not only_print and (asked or _is_on_a_terminal(as_json))


def _is_on_a_terminal(as_json: bool) -> bool:
    return not as_json and sys.stdin.isatty() and sys.stdout.isatty()


def _carry(
    context: typer.Context,
    intent: str,
    which: dict[str, Any],
    where: str,
    as_json: bool,
    **wishes: Any,
) -> None:
    from gateway_cli.git import facts as git_facts
    from gateway_cli.operations import handover
    from gateway_cli.services.connection import connect
    from threadline.v1.continuity_pb2 import ChooseRequest, Intent

    wish = handover.Wish(**wishes, may_ask=wishes["launch"] and _is_on_a_terminal(as_json))
    request = ChooseRequest(
        intent=Intent.Value(f"INTENT_{intent.upper()}"), here=git_facts.place(where), **which
    )
    request.from_agent, request.to_agent = request.from_agent.lower(), request.to_agent.lower()
    with connect(context) as connection:
        planned = handover.plan(connection, request, wish)
    handover.describe(planned)
    launches = wish.launch and planned.launch
    if as_json:
        output.print_message(planned)
    elif not launches:
        output.say(handover.command_line(planned) if planned.launch else planned.path)
    if launches and (status := handover.launch(context.obj, planned)):
        output.note(f"{planned.launch[0]} ended with status {status}.")
        raise typer.Exit(1)
