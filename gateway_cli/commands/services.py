"""serve and services"""

from enum import StrEnum
from typing import Annotated, Any

import typer

from gateway_cli import options, output
from threadline.data_dir import DataDir

app = typer.Typer(help="Start, stop or look at the background services.\n\nExample: threadline services status")


class Service(StrEnum):
    ingest = "ingest"
    search = "search"
    continuity = "continuity"


def serve(
    context: typer.Context,
    service: Annotated[Service, typer.Argument(metavar="SERVICE", help="ingest, search or continuity.")],
    listen: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="unix:PATH or 127.0.0.1:PORT. Default: a private socket.")
    ] = None,
    on_demand: Annotated[bool, typer.Option("--on-demand", hidden=True)] = False,
) -> None:
    """Run one service in the foreground.

    With THREADLINE_TOKEN set, callers must send that token.

    Example: threadline serve search --listen 127.0.0.1:7411
    """
    from gateway_cli import composition

    composition.serve(DataDir.locate(context.obj.home), service.value, listen, on_demand)


@app.command()
def start(context: typer.Context, as_json: options.Json = False) -> None:
    """Start the services. Any command does this when it needs them.

    Example: threadline services start
    """
    from gateway_cli import daemons
    from gateway_cli.registry import SERVICES

    daemons.start(DataDir.locate(context.obj.home), SERVICES)
    status(context, as_json)


@app.command()
def stop(context: typer.Context, as_json: options.Json = False) -> None:
    """Stop the services. Unfinished work goes on at the next start.

    Example: threadline services stop
    """
    from gateway_cli import daemons

    daemons.stop_all(DataDir.locate(context.obj.home))
    status(context, as_json)


@app.command()
def status(context: typer.Context, as_json: options.Json = False) -> None:
    """Say which services are running, without starting any.

    Example: threadline services status
    """
    from gateway_cli import daemons
    from gateway_cli.registry import SERVICES, Slot

    data = DataDir.locate(context.obj.home)
    services: list[dict[str, Any]] = []
    for name in SERVICES:
        state, record = daemons.state(Slot(data, name))
        details = {key: getattr(record, key, None) for key in ("pid", "address", "version")}
        services.append({"name": name, "state": state, **details})
    if as_json:
        output.print_json({"services": services})
        return
    for service in services:
        where = f"  pid {service['pid']}  {service['address']}" if service["pid"] else ""
        output.say(
            f"{service['name']:12}",
            (service["state"], "green" if service["state"] == "running" else ""),
            (where, "dim"),
        )
