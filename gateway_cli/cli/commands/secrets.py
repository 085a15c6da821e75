"""threadline secrets"""

import sys
from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output
from threadline.errors import usage
from threadline.text import count, one_line

app = typer.Typer()


@app.callback(invoke_without_command=True)
def secrets(
    context: typer.Context,
    guesses: Annotated[bool, typer.Option("--all", help="Also list the guesses.")] = False,
    providers: options.Providers = None,
    repo: options.Repo = None,
    since: options.Since = None,
    until: options.Until = None,
    host: options.Host = None,
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """List the keys and passwords that have leaked into sessions, so that you can rotate them.

    The first run searches the whole archive, and later ones only what is new.

    Example: threadline secrets --since 30d
    """
    if context.invoked_subcommand:
        if providers or repo or since or until or host or as_json:
            raise usage(
                "A scrub covers the whole archive, and its options go after its name.",
                "Run `threadline secrets scrub ID`.",
            )
        return
    from gateway_cli.operations.filters import session_filter
    from gateway_cli.operations.secrets import list_secrets
    from gateway_cli.terminal.secrets import print_secrets

    wanted = session_filter(providers, repo, since, until, host)
    with connected(context) as connection:
        reply = list_secrets(connection, wanted, guesses=guesses, limit=limit, cursor=cursor)
    output.answer(reply, as_json, print_secrets, guesses)


@app.command()
def scrub(
    context: typer.Context,
    secret: Annotated[str, typer.Argument(metavar="ID", help="As `secrets` lists it.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Overwrite a secret in the whole archive, and keep it out of every later scan.

    It cannot be undone. The agents' own files are not touched.

    Example: threadline secrets scrub 9c41e07b2a55
    """
    from gateway_cli.operations import scrubbing
    from gateway_cli.terminal.secrets import describe_scrub, print_scrub

    with connected(context) as connection:
        reply = scrubbing.plan_scrub(connection, secret)
        if not dry_run:
            if not yes:
                sessions = count(len(reply.response.session_ids), "session")
                _confirm(one_line(f"{describe_scrub(reply)}, seen in {sessions},"))
            reply = scrubbing.scrub(connection, reply.response.id)
    output.answer(reply, as_json, print_scrub)


def _confirm(what: str) -> None:
    if not sys.stdin.isatty():
        raise usage(f"Scrubbing {what} needs a confirmation.", "Add --yes.")
    if not typer.confirm(f"Overwrite {what} in the whole archive?", err=True):
        output.note("Nothing was scrubbed.")
        raise typer.Exit(1)
