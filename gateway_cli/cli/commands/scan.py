"""threadline scan"""

from functools import partial
from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.replies.plain_json import plain
from gateway_cli.terminal import output
from threadline.errors import PARTLY_DONE


def scan(
    context: typer.Context,
    providers: options.Providers = None,
    background: Annotated[
        bool, typer.Option("--background", help="Return at once; the worker goes on.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Archive and index what is new, and wait until it is searchable.

    The counts are sessions, since the previous scan. The exit status is 3 when something could not
    be read.

    Example: threadline scan --provider claude
    """
    from gateway_cli.operations.collection import scan_history
    from gateway_cli.terminal.collection import print_scan
    from gateway_cli.terminal.progress import follow

    # A scan is expected to take a while, so its bar shows at once.
    context.obj = context.obj._replace(follow=partial(follow, quiet_seconds=0))
    with connected(context) as connection:
        result, goes_on = scan_history(connection, providers, background)
    if as_json:
        output.print_json(plain(result))
    elif not goes_on:
        print_scan(result)
    output.notices(result.notices)
    if any(problem.new and problem.incomplete for problem in result.problems):
        raise typer.Exit(PARTLY_DONE)
