"""threadline redact"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.operations.choices import ExportFormat
from gateway_cli.terminal import output


def redact(
    context: typer.Context,
    session: options.SessionId,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", metavar="PATH", help="Default: ID.redacted.md, in this folder."
        ),
    ] = None,
    chosen: Annotated[
        ExportFormat | None, typer.Option("--format", "-f", help="Default: by the file's ending.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Write a copy with secrets, email addresses and home folders' names masked, and say where they
    were.

    It goes by patterns, so read the copy before you publish it.

    Example: threadline redact 3f2a9c1e --out session.opensession.json
    """
    from gateway_cli.operations.exports import redact_session
    from gateway_cli.terminal.exports import print_redacted

    with connected(context) as connection:
        reply = redact_session(connection, session, chosen, out, sys.stdout.buffer)
    output.answer(reply, as_json, print_redacted)
