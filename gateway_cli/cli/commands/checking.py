"""verify and doctor"""

from datetime import datetime
from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.terminal import output
from threadline.config.data_dir import DataDir
from threadline.errors import usage
from threadline.text import count

_COLOURS = {
    "ok": "green",
    "working": "green",
    "warning": "yellow",
    "unproven": "yellow",
    "off": "dim",
}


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
    from gateway_cli import install
    from gateway_cli.operations import health
    from gateway_cli.terminal import display

    names = options.provider_names(agents)
    if unknown := [name for name in names if name not in install.names()]:
        raise usage(
            f"There is no integration for {unknown[0]!r}.",
            f"Choose from: {', '.join(install.names())}.",
        )
    found = health.verify(DataDir.locate(context.obj.home), names)
    if as_json:
        output.print_json(found)
    elif not found["agents"]:
        output.note("No agent was found on this machine.")
    for one in () if as_json else found["agents"]:
        times = {
            firing["event"]: datetime.fromisoformat(firing["at"]) for firing in one["observed"]
        }
        fired = ", ".join(
            f"{event} {display.local_time(at, '%Y-%m-%d %H:%M')}" for event, at in times.items()
        )
        tests = f" ({count(one['test_runs'], 'other run')} not counted)" * bool(one["test_runs"])
        silent = f": {one['silent_session_id']} fired no hook" * bool(one["silent_session_id"])
        output.say((one["agent"], "bold"))
        output.say(
            "  declared:  ", ", ".join(f"{part} {state}" for part, state in one["declared"].items())
        )
        output.say("  observed:  ", fired or "no live firing", tests)
        output.say(
            "  effective: ", (one["effective"], _COLOURS.get(one["effective"], "red")), silent
        )
        if one["fix"]:
            display.prose(f"  {one['fix']}", indent=2)
    output.remarks(notice["message"] for notice in found["notices"])
    if any(one["effective"] == "silent" for one in found["agents"]):
        raise typer.Exit(1)


def doctor(context: typer.Context, as_json: options.Json = False) -> None:
    """Say whether this installation is healthy, and what to do if not.

    It changes nothing. It exits with 1 on a problem, and with 0 on a mere warning.

    Example: threadline doctor
    """
    from gateway_cli.operations import health
    from gateway_cli.terminal import display

    findings = health.examine(DataDir.locate(context.obj.home))
    healthy = all(one.status != "problem" for one in findings)
    if as_json:
        output.print_json(
            {"ok": healthy, "checks": [one._asdict() for one in findings], "notices": []}
        )
    for one in () if as_json else findings:
        display.prose((f"{one.status:9}", _COLOURS.get(one.status, "red")), one.message, indent=9)
        if one.fix:
            display.prose(f"{'':9}{one.fix}", indent=9)
    if not healthy:
        raise typer.Exit(1)
