"""threadline ui"""

import signal
from contextlib import suppress
from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output


def ui(
    context: typer.Context,
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65_535, metavar="N", help="Default: 7410, or else any that is free."
        ),
    ] = None,
    no_open: Annotated[bool, typer.Option("--no-open", help="Only print the address.")] = False,
    renew: Annotated[
        bool, typer.Option("--renew", help="Lock out every browser that was let in before.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Open the archive in a browser. It listens on loopback only, and needs the token in the
    address that it prints. A browser needs that only once, so bookmarks last.

    Example: threadline ui
    """

    from gateway_cli.cli import json_calls
    from gateway_cli.viewer import server

    with connected(context) as connection:
        output.notices(connection.refresh(patience=0))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        server.serve(context.obj, port, not no_open, renew, as_json, json_calls.run)
