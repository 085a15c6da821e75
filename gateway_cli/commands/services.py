"""serve and services"""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gateway_cli import options, output
from threadline.data_dir import DataDir

if TYPE_CHECKING:
    from gateway_cli.login_service import Report

DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be done, and do nothing.")]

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
    at_login: Annotated[bool, typer.Option("--at-login", hidden=True)] = False,
    variables: Annotated[list[str] | None, typer.Option("--variable", hidden=True)] = None,
) -> None:
    """Run one service in the foreground.

    With THREADLINE_TOKEN set, callers must send that token.

    Example: threadline serve search --listen 127.0.0.1:7411
    """
    if at_login and service is Service.ingest:
        from gateway_cli import login_worker

        login_worker.serve(DataDir.locate(context.obj.home), variables or [])
        return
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
    from gateway_cli import daemons, login_service

    data = DataDir.locate(context.obj.home)
    daemons.stop_all(data)
    login_service.pause(data)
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


@app.command()
def install(context: typer.Context, dry_run: DryRun = False, as_json: options.Json = False) -> None:
    """Keep the worker running from login, so that history is archived before an agent deletes it.

    Uses a systemd user unit, a launchd agent or a Windows task.

    Example: threadline services install
    """
    from gateway_cli import login_service

    report = login_service.install(DataDir.locate(context.obj.home), dry_run)
    done = f"{report.manager} {'now' if report.changed else 'already'} runs the worker from login: {report.path}"
    _say_report(report, dry_run, as_json, "write", done)


@app.command()
def uninstall(context: typer.Context, dry_run: DryRun = False, as_json: options.Json = False) -> None:
    """Stop running the worker from login. Commands still start it when they need it.

    Example: threadline services uninstall
    """
    from gateway_cli import login_service

    report = login_service.uninstall(DataDir.locate(context.obj.home), dry_run)
    done = f"Removed {report.path}" if report.changed else "The login service is not installed."
    _say_report(report, dry_run, as_json, "delete", done)


def _say_report(report: "Report", dry_run: bool, as_json: bool, verb: str, done: str) -> None:
    import shlex

    if as_json:
        output.print_json({**report._asdict(), "dry_run": dry_run})
    elif not (dry_run and report.commands):
        output.say(done)
    else:
        if report.changed:
            output.say(f"would {verb} {report.path}")
            for line in report.definition.splitlines():
                output.say((f"    {line}", "dim"))
        for command in report.commands:
            output.say(f"would run {shlex.join(command)}")
