"""The findings of `verify` and `doctor`."""

from collections.abc import Sequence
from datetime import datetime

from gateway_cli.operations import health
from gateway_cli.replies import labels
from gateway_cli.replies.plain_json import Json
from gateway_cli.terminal import blocks, output
from gateway_cli.terminal.output import note
from threadline.text import count

_COLOURS = {
    "ok": "green",
    "working": "green",
    "warning": "yellow",
    "unproven": "yellow",
    "off": "dim",
}


def print_agents(agents: Sequence[Json]) -> None:
    if not agents:
        note("No agent was found on this machine.")
    for one in agents:
        times = {
            firing["event"]: datetime.fromisoformat(firing["at"]) for firing in one["observed"]
        }
        fired = ", ".join(
            f"{event} {labels.local_time(at, '%Y-%m-%d %H:%M')}" for event, at in times.items()
        )
        tests = f" ({count(one['test_runs'], 'other run')} not counted)" if one["test_runs"] else ""
        silent = f": {one['silent_session_id']} fired no hook" if one["silent_session_id"] else ""
        output.say((one["agent"], "bold"))
        output.say(
            "  declared:  ", ", ".join(f"{part} {state}" for part, state in one["declared"].items())
        )
        output.say("  observed:  ", fired or "no live firing", tests)
        output.say(
            "  effective: ", (one["effective"], _COLOURS.get(one["effective"], "red")), silent
        )
        if one["fix"]:
            blocks.prose(f"  {one['fix']}", indent=2)


def print_findings(findings: Sequence[health.Finding]) -> None:
    for one in findings:
        blocks.prose((f"{one.status:9}", _COLOURS.get(one.status, "red")), one.message, indent=9)
        if one.fix:
            blocks.prose(f"{'':9}{one.fix}", indent=9)
