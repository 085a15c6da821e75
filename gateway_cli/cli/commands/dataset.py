"""threadline dataset"""

import sys
from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output
from threadline.errors import usage


def dataset(
    context: typer.Context,
    sessions: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID]...", help="Default: every session that passes the filters."),
    ] = None,
    providers: options.Providers = None,
    repo: options.Repo = None,
    since: options.Since = None,
    until: options.Until = None,
    host: options.Host = None,
    subagents: Annotated[
        bool, typer.Option("--subagents", help="Add each sub-agent's run as a chat.")
    ] = False,
    out: options.OutOrStdout = None,
    as_json: options.Json = False,
) -> None:
    """Write sessions as chat JSONL, one a line, masked as `redact` does.

    Example: threadline dataset --repo . --since 30d --out chats.jsonl
    """
    from gateway_cli.operations.exports import write_dataset
    from gateway_cli.operations.filters import session_filter
    from gateway_cli.terminal.exports import print_dataset

    if as_json and not out:
        raise usage("With --json, stdout holds the report.", "Add --out PATH for the dataset.")
    wanted = session_filter(providers, repo, since, until, host)
    with connected(context) as connection:
        reply = write_dataset(connection, sessions, wanted, subagents, out, sys.stdout.buffer)
    output.answer(reply, as_json, print_dataset)
