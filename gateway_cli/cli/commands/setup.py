"""threadline setup"""

import sys
from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.terminal import output
from threadline.errors import PARTLY_DONE


def setup(
    context: typer.Context,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Archive your history, add threadline to your agents, and keep archiving from login.

    It shows its plan and asks once. Without a terminal or with --json it only shows the plan,
    unless you add --yes. Running it again is harmless. The exit status is 3 when only some steps
    worked.

    Example: threadline setup --yes
    """
    from gateway_cli.cli.setup_dialog import set_up_aloud
    from gateway_cli.operations.setup import plan_setup, set_up
    from gateway_cli.terminal.setup import print_plan

    can_ask = not as_json and sys.stdin.isatty() and sys.stdout.isatty()
    if dry_run or not (yes or can_ask):
        output.answer(plan_setup(context.obj), as_json, print_plan)
        advice = "" if dry_run else " Add --yes to carry out this plan."
        output.note(f"Nothing was changed.{advice}")
        return
    if as_json:
        report = set_up(context.obj, on_step=lambda _: None)
        output.print_json(report.as_json())
        output.notices(report.notices)
    elif agreed := set_up_aloud(context.obj, asks=not yes):
        report = agreed
    else:
        raise typer.Exit(1)
    states = {step.state for step in report.steps} - {"skipped"}
    if states == {"failed"}:
        raise typer.Exit(1)
    if states & {"failed", "partly_done"}:
        raise typer.Exit(PARTLY_DONE)
