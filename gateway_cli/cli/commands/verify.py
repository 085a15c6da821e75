"""threadline verify"""

from typing import Annotated

import typer

from gateway_cli import install
from gateway_cli.cli import options
from gateway_cli.terminal import output
from gateway_cli.terminal.pager import paged
from threadline.config.data_dir import DataDir
from threadline.errors import usage


def verify(
    context: typer.Context,
    agents: Annotated[
        list[str] | None,
        typer.Argument(metavar="[AGENT]...", help="Default: those on this machine."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Show what each agent's settings declare, which hooks it really fired, and whether they work.

    It changes nothing. It exits with 1 when an agent has hooks that it did not fire.

    Example: threadline verify codex
    """
    from gateway_cli.operations import health
    from gateway_cli.operations.filters import provider_names
    from gateway_cli.terminal.health import print_agents

    names = provider_names(agents)
    if unknown := [name for name in names if name not in install.names()]:
        raise usage(
            f"There is no integration for {unknown[0]!r}.",
            f"Choose from: {', '.join(install.names())}.",
        )
    found = health.verify(DataDir.locate(context.obj.home), names)
    if as_json:
        output.print_json(found)
    else:
        with paged():
            print_agents(found["agents"])
    output.remarks(notice["message"] for notice in found["notices"])
    if any(one["effective"] == "silent" for one in found["agents"]):
        raise typer.Exit(1)
