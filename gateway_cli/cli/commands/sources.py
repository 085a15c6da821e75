"""threadline sources"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output


def sources(
    context: typer.Context,
    providers: options.Providers = None,
    every: Annotated[
        bool, typer.Option("--all", help="Also show the places where nothing was found.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Show where threadline looks, what it found, and what it could not read.

    Example: threadline sources --provider cursor
    """
    from gateway_cli.operations.sources import list_sources
    from gateway_cli.terminal.collection import print_sources

    with connected(context) as connection:
        reply = list_sources(connection, providers)
    output.answer(reply, as_json, print_sources, every or bool(providers))
