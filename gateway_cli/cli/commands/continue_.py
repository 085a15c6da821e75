"""threadline continue"""

import typer

from gateway_cli.cli import options
from gateway_cli.cli.handover_options import Folder, From, Goal, Launch, Print, To, Words, launches
from gateway_cli.cli.options import Budget, Steal


def continue_(
    context: typer.Context,
    words: Words = None,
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

    Without a session it takes this work tree's latest work, and says why. On a terminal it asks
    when in doubt, and runs the agent.

    Example: threadline continue
    """
    from gateway_cli.cli.picking import go_on_with
    from gateway_cli.operations.handover import Wish, Work

    work = Work("continue", where, [], thread, source, to)
    wish = Wish(goal, budget, cwd, launches(launch, only_print, as_json), steal)
    go_on_with(context, words, work, wish, as_json)
