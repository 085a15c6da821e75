"""threadline integrate"""

from pathlib import Path

import typer

from gateway_cli import install as integrations
from gateway_cli.cli import options
from gateway_cli.cli.integration_options import Agents, report_outcomes
from gateway_cli.terminal import output
from threadline.config.data_dir import DataDir

app = typer.Typer(
    help=(
        "Put threadline inside your agents: skill, MCP, hooks.\n\n"
        "Example: threadline integrate install"
    )
)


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
    report_outcomes(outcomes, dry_run, as_json)


@app.command()
def status(context: typer.Context, agents: Agents = None, as_json: options.Json = False) -> None:
    """Say what agents' settings hold. `verify` says whether it works.

    Example: threadline integrate status
    """
    from gateway_cli.terminal.integrations import print_declared

    data = DataDir.locate(context.obj.home)
    found = [integrations.declared(name, data) for name in integrations.chosen(agents)]
    print_declared(found, as_json)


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
    report_outcomes(outcomes, dry_run, as_json, "threadline is in no agent's settings.")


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


def _switch(context: typer.Context, repo: str, wanted: bool, as_json: bool) -> None:

    from gateway_cli.config import context_switch

    root, changed = context_switch.turn(DataDir.locate(context.obj.home), Path(repo), wanted)
    if as_json:
        output.print_json({"repo": root, "context": wanted, "changed": changed, "notices": []})
    else:
        output.say(
            f"Context is {'now' if changed else 'already'} {'on' if wanted else 'off'} in {root}."
        )
