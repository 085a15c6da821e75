"""threadline files"""

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output


def files(
    context: typer.Context, session: options.SessionId, as_json: options.Json = False
) -> None:
    """List the files that a session and its sub-agents read or edited.

    Example: threadline files 3f2a9c1e
    """
    from gateway_cli.operations.provenance import session_files
    from gateway_cli.terminal.provenance import print_files

    with connected(context) as connection:
        reply = session_files(connection, session)
    output.answer(reply, as_json, print_files)
