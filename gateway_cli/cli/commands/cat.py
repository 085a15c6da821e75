"""threadline cat"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.replies.plain_json import plain
from gateway_cli.terminal import output
from gateway_cli.terminal.pager import paged


def cat(
    context: typer.Context,
    session: options.SessionId,
    call_id: Annotated[
        str, typer.Argument(metavar="CALL_ID", help="As a pruned payload's marker names it.")
    ],
    given: Annotated[
        bool, typer.Option("--input", help="Print what the tool was given, not what it returned.")
    ] = False,
    no_redact: options.NoRedact = False,
    as_json: options.Json = False,
) -> None:
    """Print a tool call's whole payload. For a pruned or ported session, it is the original's.

    Example: threadline cat 3f2a9c1e toolu_01Hq7
    """
    from gateway_cli.operations.sessions import read_call

    with connected(context) as connection:
        found = read_call(connection, session, call_id, no_redact)
    text = (found.call if given else found.result).text
    if as_json:
        output.print_json({"text": text, **plain(found)})
    else:
        with paged():
            output.say(text.removesuffix("\n"))
    output.notices(found.notices)
