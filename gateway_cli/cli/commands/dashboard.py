"""threadline dashboard"""

import sys
from pathlib import Path

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected


def dashboard(
    context: typer.Context,
    out: options.PageFile = None,
    providers: options.Providers = None,
    repo: options.Repo = None,
    since: options.Since = None,
    until: options.Until = None,
    host: options.Host = None,
    no_redact: options.NoRedact = False,
    as_json: options.Json = False,
) -> None:
    """Write the numbers, projects, threads and open items as one HTML file that works offline.

    Example: threadline dashboard --repo . --out report.html
    """
    from gateway_cli.exports.destinations import destination
    from gateway_cli.operations.filters import session_filter
    from gateway_cli.terminal.exports import print_page
    from gateway_cli.viewer import files

    wanted = session_filter(providers, repo, since, until, host)
    out = out or Path("threadline-dashboard.html")
    with connected(context) as connection, destination(out, sys.stdout.buffer) as stream:
        notices = files.dashboard(connection, wanted, no_redact, stream)
    print_page(out, notices, as_json)
