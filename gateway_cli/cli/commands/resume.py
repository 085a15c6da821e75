"""threadline resume"""

import typer

from gateway_cli.cli import options
from gateway_cli.cli.handover_options import Folder, Launch, Print, Words, launches
from gateway_cli.cli.options import Steal


def resume(
    context: typer.Context,
    words: Words = None,
    cwd: Folder = None,
    launch: Launch = False,
    only_print: Print = False,
    steal: Steal = False,
    as_json: options.Json = False,
) -> None:
    """Reopen a session with its agent's own command, in its own folder.

    A session that its agent has deleted is restored first, unless the command is only printed.

    Example: threadline resume flaky login test
    """
    from gateway_cli.cli.picking import go_on_with
    from gateway_cli.operations.handover import Wish, Work

    wish = Wish(cwd=cwd, launch=launches(launch, only_print, as_json), steal=steal)
    go_on_with(context, words, Work("resume"), wish, as_json)
