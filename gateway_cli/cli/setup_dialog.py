"""The conversation in which a person sets threadline up, from `setup` or from the picker."""

import typer

from gateway_cli.operations.setup import Report, plan_setup, set_up
from gateway_cli.services.caller import Caller
from gateway_cli.terminal import output
from gateway_cli.terminal.setup import print_ending, print_plan, print_step


def set_up_aloud(caller: Caller, asks: bool) -> Report | None:
    """Take the steps, and say how each ended. None when the person declines the plan."""
    if asks:
        print_plan(plan_setup(caller))
        if not typer.confirm("Go ahead?", default=True):
            output.note("Nothing was changed.")
            return None
        output.say()
    report = set_up(caller, on_step=print_step)
    print_ending(report)
    output.notices(report.notices)
    return report
