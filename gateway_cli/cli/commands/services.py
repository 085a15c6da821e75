"""serve and services"""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gateway_cli.cli import options
from gateway_cli.terminal import output
from threadline.config.data_dir import DataDir
from threadline.errors import ThreadlineError, usage

if TYPE_CHECKING:
    from gateway_cli.services.login.login_service import Report


app = typer.Typer(
    help="Start, stop or look at the background services.\n\nExample: threadline services status"
)


class Service(StrEnum):
    ingest = "ingest"
    search = "search"
    continuity = "continuity"
    parser = "parser"


def serve(
    context: typer.Context,
    service: Annotated[
        Service, typer.Argument(metavar="SERVICE", help="ingest, search, continuity or parser.")
    ],
    listen: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="HOST:PORT or unix:PATH. Default: a private socket."),
    ] = None,
    tls_cert: Annotated[
        str,
        typer.Option(
            metavar="PATH", envvar="THREADLINE_TLS_CERT", help="A certificate chain, in PEM."
        ),
    ] = "",
    tls_key: Annotated[
        str, typer.Option(metavar="PATH", envvar="THREADLINE_TLS_KEY", help="Its private key.")
    ] = "",
    on_demand: Annotated[bool, typer.Option("--on-demand", hidden=True)] = False,
    at_login: Annotated[bool, typer.Option("--at-login", hidden=True)] = False,
    variables: Annotated[list[str] | None, typer.Option("--variable", hidden=True)] = None,
) -> None:
    """Run one service in the foreground.

    Callers at a port must send THREADLINE_TOKEN, or THREADLINE_READ_TOKEN to only read. With
    neither set, the token is in run/token in the data directory. Off loopback, TLS is required. A
    parser helps this machine's worker send to a remote archive.

    Example: threadline serve search --listen 127.0.0.1:7412
    """
    if at_login and service is Service.ingest:
        from gateway_cli.services.login import login_worker

        login_worker.serve(DataDir.locate(context.obj.home), variables or [])
        return
    from gateway_cli.services import composition

    data = DataDir.locate(context.obj.home)
    if service is not Service.parser:
        composition.serve(data, service.value, listen, on_demand, (tls_cert, tls_key))
    elif listen:
        raise usage("A parser takes jobs from a queue, and listens nowhere.", "Leave out --listen.")
    else:
        composition.serve_parser(data)


@app.command()
def start(context: typer.Context, as_json: options.Json = False) -> None:
    """Start the services. Any command does this when it needs them.

    Example: threadline services start
    """
    from gateway_cli.services import daemons
    from gateway_cli.services.slots import local_services

    data = DataDir.locate(context.obj.home)
    daemons.start(data, local_services(data))
    status(context, as_json)


@app.command()
def stop(context: typer.Context, as_json: options.Json = False) -> None:
    """Stop the services. Unfinished work goes on at the next start.

    Example: threadline services stop
    """
    from gateway_cli.services import daemons
    from gateway_cli.services.login import login_service

    data = DataDir.locate(context.obj.home)
    daemons.stop_all(data)
    login_service.pause(data)
    status(context, as_json)


@app.command()
def status(context: typer.Context, as_json: options.Json = False) -> None:
    """Say which services are running, without starting any.

    Example: threadline services status
    """
    services = _states(DataDir.locate(context.obj.home))
    if as_json:
        output.print_json({"services": services, "notices": []})
        return
    for service in services:
        where = f"  pid {service['pid']}" if service["pid"] else "  remote" * service["remote"]
        output.say(
            f"{service['name']:12}",
            (service["state"], "green" if service["state"] == "running" else ""),
            (f"{where}  {service['address']}" if where else "", "dim"),
        )


@app.command()
def check(
    context: typer.Context,
    service: Annotated[
        Service, typer.Argument(metavar="SERVICE", help="ingest, search, continuity or parser.")
    ],
) -> None:
    """Exit with 0 if a service answers, for a container's health check. A parser needs its archive
    to answer.

    Example: threadline services check search
    """
    name = "ingest" if service is Service.parser else service.value
    states = _states(DataDir.locate(context.obj.home), name)
    states = [one for one in states if one["remote"] or service is not Service.parser]
    if not states or states[0]["state"] != "running":
        raise ThreadlineError("unreachable", f"The {name} service does not answer.", "See its log.")


def _states(data: DataDir, only: str = "") -> list[dict[str, Any]]:
    """Those that run here come first."""
    from gateway_cli.services import daemons
    from gateway_cli.services.slots import SERVICES, Slot, local_services
    from threadline.config import settings

    far, names = settings.load(data.settings).remote, [only] if only else SERVICES
    services: list[dict[str, Any]] = []
    for name in names:
        state, record = daemons.state(Slot(data, name))
        if record or name in local_services(data):
            details = {key: getattr(record, key, None) for key in ("pid", "address", "version")}
            services.append({"name": name, "state": state, **details, "remote": False})
    for name in names:
        if address := getattr(far, name):
            details = {"pid": None, "address": address, "version": None, "remote": True}
            services.append({"name": name, "state": daemons.remote_state(name, far), **details})
    return services


@app.command()
def install(
    context: typer.Context, dry_run: options.DryRun = False, as_json: options.Json = False
) -> None:
    """Keep the worker running from login, so that history is archived before an agent deletes it.

    Uses a systemd user unit, a launchd agent or a Windows task.

    Example: threadline services install
    """
    from gateway_cli.services.login import login_service

    report = login_service.install(DataDir.locate(context.obj.home), dry_run)
    done = (
        f"{report.manager} {'now' if report.changed else 'already'} runs the worker from login:"
        f" {report.path}"
    )
    _say_report(report, dry_run, as_json, "write", done)


@app.command("remove", hidden=True)
@app.command()
def uninstall(
    context: typer.Context, dry_run: options.DryRun = False, as_json: options.Json = False
) -> None:
    """Stop running the worker from login. Commands still start it when they need it.

    Example: threadline services uninstall
    """
    from gateway_cli.services.login import login_service

    report = login_service.uninstall(DataDir.locate(context.obj.home), dry_run)
    done = f"Removed {report.path}" if report.changed else "The login service is not installed."
    _say_report(report, dry_run, as_json, "delete", done)


def _say_report(report: "Report", dry_run: bool, as_json: bool, verb: str, done: str) -> None:
    import shlex

    if as_json:
        output.print_json({**report._asdict(), "dry_run": dry_run, "notices": []})
    elif not (dry_run and report.commands):
        output.say(done)
    else:
        if report.changed:
            output.say(f"would {verb} {report.path}")
            for line in report.definition.splitlines():
                output.say((f"    {line}", "dim"))
        for command in report.commands:
            output.say(f"would run {shlex.join(command)}")
