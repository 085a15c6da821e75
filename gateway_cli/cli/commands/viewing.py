"""ui, dashboard and share"""

import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from gateway_cli.cli import options
from gateway_cli.cli.commands.export import destination
from gateway_cli.terminal import output

Out = Annotated[
    Path | None, typer.Option("--out", "-o", metavar="PATH", help="Default: a file in this folder.")
]


def ui(
    context: typer.Context,
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65_535, metavar="N", help="Default: 7410, or else any that is free."
        ),
    ] = None,
    no_open: Annotated[bool, typer.Option("--no-open", help="Only print the address.")] = False,
    as_json: options.Json = False,
) -> None:
    """Open the archive in a browser. It listens on loopback only, and needs the token in the
    address that it prints.

    Example: threadline ui
    """
    import signal
    from contextlib import suppress

    from gateway_cli.services.connection import connect
    from gateway_cli.viewer import server

    with connect(context) as connection:
        output.notices(connection.refresh(patience=0))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        server.serve(context.obj, port, not no_open, as_json)


def dashboard(
    context: typer.Context,
    out: Out = None,
    providers: options.Providers = None,
    repo: options.Repo = None,
    since: options.Since = None,
    until: options.Until = None,
    host: options.Host = None,
    no_redact: options.NoRedact = False,
    as_json: options.Json = False,
) -> None:
    """Write activity, statistics and the latest sessions as one HTML file that works offline.

    Example: threadline dashboard --repo . --out report.html
    """
    from gateway_cli.services.connection import connect
    from gateway_cli.viewer import files

    wanted, out = (
        options.session_filter(providers, repo, since, until, host),
        out or Path("threadline-dashboard.html"),
    )
    with connect(context) as connection, destination(out, sys.stdout.buffer) as stream:
        notices = files.dashboard(connection, wanted, no_redact, stream)
    _report(out, notices, as_json)


def share(
    context: typer.Context,
    session: options.SessionId,
    out: Out = None,
    anonymize: Annotated[
        bool, typer.Option("--anonymize", help="Also mask email addresses and home folders' names.")
    ] = False,
    no_redact: options.NoRedact = False,
    as_json: options.Json = False,
) -> None:
    """Write a session, with its sub-agents, as one HTML file that works offline. Secrets are
    masked.

    Example: threadline share 3f2a9c1e --out session.html
    """
    from gateway_cli.services.connection import connect
    from gateway_cli.viewer import files
    from threadline.errors import usage
    from threadline.v1.search_pb2 import ReadRequest

    if anonymize and no_redact:
        raise usage("--anonymize and --no-redact exclude each other.", "Give one of them.")
    request = ReadRequest(
        session=session, raw=no_redact, personal_home=str(Path.home()) if anonymize else ""
    )
    out = out or Path(f"threadline-{re.sub(r'[^A-Za-z0-9_-]', '-', session)[:60]}.html")
    with connect(context) as connection, destination(out, sys.stdout.buffer) as stream:
        session, notices = files.share(connection, request, stream)
    _report(out, notices, as_json, session_id=session)


def _report(out: Path, notices: list[dict[str, Any]], as_json: bool, **more: str) -> None:
    if as_json:
        output.print_json({**more, "path": str(out.absolute()), "notices": notices})
    else:
        output.say(str(out))
    output.remarks(notice["message"] for notice in notices)
