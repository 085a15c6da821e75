"""The argument that `integrate` and `skill` share, and how both end."""

from typing import TYPE_CHECKING, Annotated

import typer

from gateway_cli import install as integrations
from threadline.errors import PARTLY_DONE

if TYPE_CHECKING:
    from gateway_cli.install.installer import Outcome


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


def report_outcomes(
    outcomes: list["Outcome"], dry_run: bool, as_json: bool, when_empty: str = ""
) -> None:
    """Print what was changed, and exit with a failure if some agent's settings could not be."""
    from gateway_cli.terminal.integrations import none_found, print_outcomes

    failed = [outcome for outcome in outcomes if outcome.errors]
    if len(outcomes) == len(failed) == 1 and not failed[0].changes:
        raise failed[0].errors[0]
    print_outcomes(outcomes, dry_run, as_json, when_empty or none_found())
    if failed:
        raise typer.Exit(
            PARTLY_DONE if any(outcome.changes or not outcome.errors for outcome in outcomes) else 1
        )
