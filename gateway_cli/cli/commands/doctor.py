"""threadline doctor"""

import typer

from gateway_cli.cli import options
from gateway_cli.terminal import output
from gateway_cli.terminal.pager import paged
from threadline.config.data_dir import DataDir


def doctor(context: typer.Context, as_json: options.Json = False) -> None:
    """Say whether this installation is healthy, and what to do if not.

    It changes nothing. It exits with 1 on a problem, and with 0 on a mere warning.

    Example: threadline doctor
    """
    from gateway_cli.operations import health
    from gateway_cli.terminal.health import print_findings

    findings = health.examine(DataDir.locate(context.obj.home))
    healthy = all(one.status != "problem" for one in findings)
    if as_json:
        output.print_json(
            {"ok": healthy, "checks": [one._asdict() for one in findings], "notices": []}
        )
    else:
        with paged():
            print_findings(findings)
    if not healthy:
        raise typer.Exit(1)
