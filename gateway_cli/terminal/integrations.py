"""What agents' settings hold, and how they were changed."""

from collections.abc import Sequence
from datetime import UTC, datetime

from gateway_cli import install as integrations
from gateway_cli.install.installer import Outcome
from gateway_cli.replies.labels import tilde
from gateway_cli.terminal import output
from gateway_cli.terminal.blocks import prose
from gateway_cli.terminal.pager import paged


def none_found() -> str:
    return f"No agent was found. Name one of: {', '.join(integrations.names())}."


_COLOURS = {"installed": "green", "outdated": "yellow", "unreadable": "red", "unsupported": "dim"}


def print_declared(found: Sequence[integrations.Declared], as_json: bool) -> None:
    if as_json:
        output.print_json({"agents": [_as_json(declared) for declared in found], "notices": []})
        return
    if not found:
        output.note(none_found())
        return
    output.say((f"{'agent':13}{'skill':13}{'mcp':13}hooks", "dim"))
    for declared in found:
        states = [
            (f"{state:13}", _COLOURS.get(state, ""))
            for state in (declared.skill, declared.mcp, declared.hooks)
        ]
        output.say(
            f"{declared.agent:13}", *states, ("" if declared.detected else "agent not found", "dim")
        )
        for problem in declared.problems:
            output.say(("  problem: ", "red"), problem)
        _say_steps(declared.steps)


def print_outcomes(outcomes: list[Outcome], dry_run: bool, as_json: bool, when_empty: str) -> None:
    if as_json:
        output.print_json(
            {
                "dry_run": dry_run,
                "agents": [outcome.as_json() for outcome in outcomes],
                "notices": [],
            }
        )
    else:
        with paged():
            for outcome in outcomes:
                _say_outcome(outcome, dry_run)
        if not outcomes or dry_run:
            output.note("Nothing was written." if outcomes else when_empty)


def _as_json(declared: integrations.Declared) -> dict[str, object]:

    at = declared.hooks_changed_at
    moment = (
        None
        if at is None
        else datetime.fromtimestamp(at / 1000, UTC).isoformat(timespec="milliseconds")
    )
    return {**declared._asdict(), "hooks_changed_at": moment and moment.replace("+00:00", "Z")}


def _say_outcome(outcome: Outcome, dry_run: bool) -> None:

    output.say(
        (outcome.agent, "bold"), "" if outcome.changes or outcome.errors else ": nothing to change"
    )
    for change in outcome.changes:
        output.say(
            f"  {f'would {change.action}' if dry_run else f'{change.action}d'} {tilde(change.path)}"
        )
        if change.backup and change.action != "delete":  # Only our own files are deleted.
            output.say((f"    backup: {tilde(change.backup)}", "dim"))
        for line in change.diff.splitlines():
            output.say((f"    {line}", {"+": "green", "-": "red"}.get(line[:1], "dim")))
    for error in outcome.errors:
        output.note(("  error: ", "bold red"), f"{error.message} {error.fix}")
    _say_steps(outcome.steps)


def _say_steps(steps: list[str]) -> None:

    for step in steps:
        prose(("  left to you: ", "yellow"), step)
