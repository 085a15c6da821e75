"""threadline forget"""

import sys
from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output
from threadline.errors import usage
from threadline.text import one_line

_NAMED = 10
_NAMED_IN_A_DRY_RUN = 500


def forget(
    context: typer.Context,
    sessions: Annotated[
        list[str] | None, typer.Argument(metavar="ID...", help="The sessions to forget.")
    ] = None,
    missing: Annotated[
        bool, typer.Option("--missing", help="Every session whose source has vanished.")
    ] = False,
    repo: Annotated[
        str | None,
        typer.Option(
            "--repo",
            "-r",
            metavar="REPO",
            help="A repository or folder, with all that is kept for it.",
        ),
    ] = None,
    purge: Annotated[
        bool, typer.Option("--purge", help="Also rebuild and vacuum, so that no trace is left.")
    ] = False,
    undo: Annotated[
        bool, typer.Option("--undo", help="Let forgotten sessions be scanned again.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Delete sessions, with their sub-agents, from the archive and from every later scan.

    The agent's own files are not touched. The archive may hold the only copy.

    Example: threadline forget 3f2a9c1e --purge
    """
    from gateway_cli.operations.erasure import erase, offer_exclusion, plan_erasure, session_titles
    from gateway_cli.terminal.erasure import (
        describe_erasure,
        print_doomed,
        print_erasure,
        print_matched,
    )

    def agrees_to_exclude(folders: list[str]) -> bool:
        question = f"Also keep new sessions of {one_line(', '.join(folders))} out?"
        return not (yes or as_json) and typer.confirm(question, err=True)

    with connected(context) as connection:
        erasure = plan_erasure(
            connection,
            sessions,
            repo=repo,
            missing=missing,
            purge=purge,
            undo=undo,
            yes=yes,
            dry_run=dry_run,
        )
        doomed = erasure.response.session_ids
        what = describe_erasure(erasure)
        print_matched(erasure, repo)
        if doomed and not undo:
            most = _NAMED_IN_A_DRY_RUN if dry_run else _NAMED
            print_doomed(doomed, session_titles(connection, doomed[:most]))
        if not (dry_run or undo) and (doomed or purge or erasure.repositories):
            if not yes and (doomed or erasure.repositories):
                _confirm(what)
            erasure = erase(connection, erasure, purge)
            erasure.response.notices.extend(
                offer_exclusion(connection, erasure.repositories, agrees_to_exclude)
            )
    output.answer(erasure, as_json, print_erasure, what, undo, purge)


def _confirm(what: str) -> None:
    if not sys.stdin.isatty():
        raise usage(f"Forgetting {what} needs a confirmation.", "Add --yes.")
    if not typer.confirm(f"Delete {what} from the archive?", err=True):
        output.note("Nothing was forgotten.")
        raise typer.Exit(1)
