"""threadline skill"""

import typer

from gateway_cli import install as integrations
from gateway_cli.cli import options
from gateway_cli.cli.integration_options import Agents, report_outcomes
from threadline.config.data_dir import DataDir

app = typer.Typer(help="Teach your agents to use threadline.\n\nExample: threadline skill install")


@app.command("install")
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
    report_outcomes(outcomes, dry_run, as_json)
