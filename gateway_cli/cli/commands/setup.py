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
    from gateway_cli.operations.setup import plan_setup, set_up
    from gateway_cli.terminal.setup import print_ending, print_plan, print_step

    can_ask = not as_json and sys.stdin.isatty() and sys.stdout.isatty()
    if dry_run or not (yes or can_ask):
        output.answer(plan_setup(context.obj), as_json, print_plan)
        advice = "" if dry_run else " Add --yes to carry out this plan."
        output.note(f"Nothing was changed.{advice}")
        return
    if as_json:
        report = set_up(context.obj, on_step=lambda _: None)
        output.print_json(report.as_json())
    else:
        if not yes:
            print_plan(plan_setup(context.obj))
            if not typer.confirm("Go ahead?", default=True):
                output.note("Nothing was changed.")
                raise typer.Exit(1)
            output.say()
        report = set_up(context.obj, on_step=print_step)
        print_ending(report)
    output.notices(report.notices)
    states = {step.state for step in report.steps} - {"skipped"}
    if states == {"failed"}:
        raise typer.Exit(1)
    if states & {"failed", "partly_done"}:
        raise typer.Exit(PARTLY_DONE)
