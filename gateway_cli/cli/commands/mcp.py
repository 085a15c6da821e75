"""threadline mcp"""

from typing import Annotated

import typer

from gateway_cli.cli import options


def mcp(
    context: typer.Context,
    repo: Annotated[
        str | None,
        typer.Option(
            "--repo", "-r", metavar="REPO", help="Let every tool see only this repository."
        ),
    ] = None,
    read_only: options.ReadOnly = False,
) -> None:
    """Serve the archive to an agent over MCP, on stdio.

    Example: threadline mcp --repo . --read-only
    """
    from gateway_cli.mcp import server

    server.serve(context.obj, repo and options.work_tree(context, repo), read_only)
