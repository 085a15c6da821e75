"""integrate and skill"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway_cli import install as integrations
from gateway_cli.cli import options
from gateway_cli.terminal import output
from threadline.config.data_dir import DataDir
from threadline.errors import PARTLY_DONE

if TYPE_CHECKING:
    from gateway_cli.install.installer import Outcome

app = typer.Typer(
    help=(
        "Put threadline inside your agents: skill, MCP, hooks.\n\n"
        "Example: threadline integrate install"
    )
)
skill_app = typer.Typer(
    help="Teach your agents to use threadline.\n\nExample: threadline skill install"
)

_COLOURS = {"installed": "green", "outdated": "yellow", "unreadable": "red", "unsupported": "dim"}


def _none_found() -> str:
    return f"No agent was found. Name one of: {', '.join(integrations.names())}."


def _agent_names(incomplete: str) -> list[str]:
    return [name for name in integrations.names() if name.startswith(incomplete)]


Agents = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[AGENT]...",
        autocompletion=_agent_names,
        help="Default: every agent that is found.",
    ),
]


@app.command()
def install(
    context: typer.Context,
    agents: Agents = None,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Add the skill, the MCP server and the hooks to agents' settings.

    Each file is backed up first, and nothing else in it changes.

    Example: threadline integrate install claude codex --dry-run
    """
    from gateway_cli.install import installer

    outcomes = installer.install(
        DataDir.locate(context.obj.home), integrations.chosen(agents), dry_run
    )
    _report(outcomes, dry_run, as_json, _none_found())


@app.command()
def status(context: typer.Context, agents: Agents = None, as_json: options.Json = False) -> None:
    """Say what agents' settings hold. `verify` says whether it works.

    Example: threadline integrate status
    """
    data = DataDir.locate(context.obj.home)
    found = [integrations.declared(name, data) for name in integrations.chosen(agents)]
    if as_json:
        output.print_json({"agents": [_as_json(declared) for declared in found], "notices": []})
        return
    if not found:
        output.note(_none_found())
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


@app.command("uninstall", hidden=True)
@app.command()
def remove(
    context: typer.Context,
    agents: Agents = None,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Take threadline's own entries out of agents' settings.

    Example: threadline integrate remove codex
    """
    from gateway_cli.install import installer

    names = integrations.chosen(agents or integrations.names())
    outcomes = installer.remove(DataDir.locate(context.obj.home), names, dry_run)
    if not agents:
        outcomes = [outcome for outcome in outcomes if outcome.changes or outcome.errors]
    _report(outcomes, dry_run, as_json, "threadline is in no agent's settings.")


@app.command()
def off(context: typer.Context, repo: options.Where = ".", as_json: options.Json = False) -> None:
    """Give new sessions in this repository no context. Its history is still archived.

    Example: threadline integrate off --repo ~/work/shop
    """
    _switch(context, repo, False, as_json)


@app.command()
def on(context: typer.Context, repo: options.Where = ".", as_json: options.Json = False) -> None:
    """Give new sessions in this repository context again.

    Example: threadline integrate on
    """
    _switch(context, repo, True, as_json)


@skill_app.command("install")
def install_skill(
    context: typer.Context,
    agents: Agents = None,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Add only the skill. `integrate remove` takes it out.

    Example: threadline skill install claude
    """
    from gateway_cli.install import installer

    data = DataDir.locate(context.obj.home)
    outcomes = installer.install(data, integrations.chosen(agents), dry_run, only_skill=True)
    _report(outcomes, dry_run, as_json, _none_found())


def _switch(context: typer.Context, repo: str, wanted: bool, as_json: bool) -> None:
    from gateway_cli.config import context_switch

    root, changed = context_switch.turn(DataDir.locate(context.obj.home), Path(repo), wanted)
    if as_json:
        output.print_json({"repo": root, "context": wanted, "changed": changed, "notices": []})
    else:
        output.say(
            f"Context is {'now' if changed else 'already'} {'on' if wanted else 'off'} in {root}."
        )


def _as_json(declared: integrations.Declared) -> dict[str, object]:
    from datetime import UTC, datetime

    at = declared.hooks_changed_at
    moment = (
        None
        if at is None
        else datetime.fromtimestamp(at / 1000, UTC).isoformat(timespec="milliseconds")
    )
    return {**declared._asdict(), "hooks_changed_at": moment and moment.replace("+00:00", "Z")}


def _report(outcomes: list["Outcome"], dry_run: bool, as_json: bool, when_empty: str) -> None:
    failed = [outcome for outcome in outcomes if outcome.errors]
    if len(outcomes) == len(failed) == 1 and not failed[0].changes:
        raise failed[0].errors[0]
    if as_json:
        output.print_json(
            {
                "dry_run": dry_run,
                "agents": [outcome.as_json() for outcome in outcomes],
                "notices": [],
            }
        )
    else:
        for outcome in outcomes:
            _say_outcome(outcome, dry_run)
        if not outcomes or dry_run:
            output.note("Nothing was written." if outcomes else when_empty)
    if failed:
        raise typer.Exit(
            PARTLY_DONE if any(outcome.changes or not outcome.errors for outcome in outcomes) else 1
        )


def _say_outcome(outcome: "Outcome", dry_run: bool) -> None:
    from gateway_cli.terminal.display import tilde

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
    from gateway_cli.terminal.display import prose

    for step in steps:
        prose(("  left to you: ", "yellow"), step)
