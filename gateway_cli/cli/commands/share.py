"""threadline share"""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from threadline.errors import usage


def share(
    context: typer.Context,
    session: options.SessionId,
    out: options.PageFile = None,
    anonymize: Annotated[
        bool, typer.Option("--anonymize", help="Also mask email addresses and users' names.")
    ] = False,
    no_redact: options.NoRedact = False,
    as_json: options.Json = False,
) -> None:
    """Write a session, with its sub-agents, as one HTML file that works offline. Secrets are
    masked.

    Example: threadline share 3f2a9c1e --out session.html
    """
    from gateway_cli.exports.destinations import destination
    from gateway_cli.terminal.exports import print_page
    from gateway_cli.viewer import files
    from threadline.v1.search_pb2 import ReadRequest

    if anonymize and no_redact:
        raise usage("--anonymize and --no-redact exclude each other.", "Give one of them.")
    request = ReadRequest(
        session=session, raw=no_redact, personal_home=str(Path.home()) if anonymize else ""
    )
    out = out or Path(f"threadline-{re.sub(r'[^A-Za-z0-9_-]', '-', session)[:60]}.html")
    with connected(context) as connection, destination(out, sys.stdout.buffer) as stream:
        session, notices = files.share(connection, request, stream)
    print_page(out, notices, as_json, session_id=session)
