"""threadline resume"""

import typer

from gateway_cli.cli import options
from gateway_cli.cli.handover_options import Folder, Launch, Print, hand_over, launches
from gateway_cli.cli.options import Steal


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
    from gateway_cli.operations.handover import Wish, Work

    wish = Wish(cwd=cwd, launch=launches(launch, only_print, as_json), steal=steal)
    hand_over(context, Work("resume", sessions=[session]), wish, as_json)
