"""threadline list"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output


def list_(
    context: typer.Context,
    providers: options.Providers = None,
    repo: options.Repo = None,
    since: options.Since = None,
    until: options.Until = None,
    host: options.Host = None,
    tags: options.Tags = None,
    starred: options.Starred = False,
    subagents: Annotated[bool, typer.Option("--subagents", help="List sub-agents too.")] = False,
    missing: Annotated[
        bool, typer.Option("--missing", help="Only sessions whose source has vanished.")
    ] = False,
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    no_redact: options.NoRedact = False,
    as_json: options.Json = False,
) -> None:
    """List sessions, last active first.

    Example: threadline list --provider codex --since 2w
    """
    from gateway_cli.operations.filters import session_filter
    from gateway_cli.operations.sessions import list_sessions
    from gateway_cli.terminal.sessions import print_sessions

    wanted = session_filter(providers, repo, since, until, host, tags=tags, starred=starred)
    with connected(context) as connection:
        reply = list_sessions(
            connection,
            wanted,
            subagents=subagents,
            missing=missing,
            limit=limit,
            cursor=cursor,
            raw=no_redact,
        )
    output.answer(reply, as_json, print_sessions, is_filtered=missing or wanted.ByteSize() > 0)
