"""threadline pick"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.handover_options import Folder, Print
from gateway_cli.terminal import output
from threadline.errors import usage


def pick(
    context: typer.Context,
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[TEXT]", help="What to search for at first.")
    ] = None,
    providers: options.Providers = None,
    repo: options.Repo = None,
    since: options.Since = None,
    until: options.Until = None,
    host: options.Host = None,
    cwd: Folder = None,
    only_print: Print = False,
) -> None:
    """Find a session as you type, and resume it. `threadline` alone does the same.

    Example: threadline pick flaky login
    """
    if not output.is_interactive():
        fix = "Use `threadline search TEXT`, or `threadline resume TEXT`."
        raise usage("The picker needs a terminal.", fix)
    from gateway_cli.cli.picking import pick_and_go_on
    from gateway_cli.operations.filters import session_filter
    from gateway_cli.operations.handover import Wish, Work

    wanted = session_filter(providers, repo, since, until, host)
    wish = Wish(cwd=cwd, launch=not only_print)
    pick_and_go_on(context, " ".join(words or []), wanted, Work("resume"), wish)
