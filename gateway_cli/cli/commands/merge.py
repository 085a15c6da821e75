"""threadline merge"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.handover_options import Folder, Goal, Launch, Print, To, hand_over
from gateway_cli.cli.options import Budget, Steal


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
    from gateway_cli.operations.handover import Wish, Work

    work = Work("merge", sessions=sessions, thread=thread, to_agent=to)
    wish = Wish(goal, budget, cwd, launch and not only_print, steal, title)
    hand_over(context, work, wish, as_json)
