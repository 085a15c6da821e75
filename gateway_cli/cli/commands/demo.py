"""threadline demo"""

from pathlib import Path
from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.terminal import output


def demo(
    context: typer.Context,
    folder: Annotated[
        Path | None,
        typer.Option(
            "--dir", metavar="DIR", help="A new or empty folder. Default: a temporary one."
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Try threadline on a small made-up history. Your own archive is not touched.

    Example: threadline demo
    """
    from gateway_cli.operations.demo import run_demo
    from gateway_cli.terminal.demo import print_demo

    reply = run_demo(context.obj, folder)
    if as_json:
        output.print_json(reply.as_json())
    else:
        print_demo(reply)
