"""forget"""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from gateway_cli import options, output
from threadline.errors import ThreadlineError, usage
from threadline.text import count

if TYPE_CHECKING:
    from gateway_cli.connection import Connection

_NAMED, _NAMED_IN_A_DRY_RUN = 10, 500


def forget(
    context: typer.Context,
    sessions: Annotated[list[str] | None, typer.Argument(metavar="ID...", help="The sessions to forget.")] = None,
    missing: Annotated[bool, typer.Option("--missing", help="Every session whose source has vanished.")] = False,
    repo: Annotated[
        str | None, typer.Option("--repo", "-r", metavar="REPO", help="Every session of this repository or folder.")
    ] = None,
    purge: Annotated[bool, typer.Option("--purge", help="Also rebuild and vacuum, so that no trace is left.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Let forgotten sessions be scanned again.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Delete sessions, with their sub-agents, from the archive and from every later scan.

    The agent's own files are not touched. The archive may hold the only copy.

    Example: threadline forget 3f2a9c1e --purge
    """
    from gateway_cli import derived, display
    from gateway_cli.connection import connect
    from threadline.v1.ingest_pb2 import ForgetRequest

    if undo and dry_run:
        raise usage("--undo has no dry run.", "It deletes nothing: leave out --dry-run.")
    if repo is not None and (sessions or missing or undo or not repo.strip()):
        raise usage("--repo takes a path or a name, and goes without ids, --missing and --undo.", "Give one of them.")
    request = ForgetRequest(sessions=sessions, missing=missing, purge=purge, undo=undo)
    with connect(context) as connection:
        ingest = connection.ingest()
        if repo is not None:
            request.sessions.extend(_of_repository(connection, repo))
        request.dry_run = not undo
        response = ingest.Forget(request)
        if dry_run:
            _name(connection, response.session_ids, _NAMED_IN_A_DRY_RUN)
        elif not undo and (response.session_ids or purge):
            _confirm(connection, response.session_ids, yes)
            recorded = derived.record(connection, response.session_ids)
            # Exactly what was shown is forgotten, whatever has vanished since.
            response = ingest.Forget(ForgetRequest(sessions=response.session_ids, purge=purge))
            response.remains.extend(derived.remove(connection, response.session_ids))
            derived.discard(recorded)
            if response.session_ids and connection.data.replaced.exists():
                note = "the databases that `db restore` replaced"
                response.remains.add(kind="backups", where=str(connection.data.replaced), note=note)
    if as_json:
        output.print_json({**output.plain(response), "dry_run": dry_run})
    elif dry_run:
        output.say(f"Would forget {count(len(response.session_ids), 'session')}.")
    else:
        done = "Brought back" if undo else "Forgot and purged" if purge else "Forgot"
        output.say(f"{done} {count(len(response.session_ids), 'session')}.")
        if response.remains:
            output.say("What remains:")
        for remnant in response.remains:
            output.say("  " + ": ".join(filter(None, [remnant.note, display.tilde(remnant.where)])))
    output.notices(response.notices)


def _of_repository(connection: "Connection", repo: str) -> list[str]:
    from gateway_cli.commands.sharing import listed
    from threadline.v1.search_pb2 import ListSessionsRequest, SessionFilter

    request = ListSessionsRequest(filter=SessionFilter(repo=options.repo_ref(repo)), subagents=True)
    if not (found := [one.id for one in listed(connection.search(), request)]):
        fix = "`threadline stats` lists the repositories."
        raise ThreadlineError("not_found", f"The archive has no session of {repo}.", fix)
    return found


def _name(connection: "Connection", sessions: Sequence[str], most: int) -> None:
    from threadline.v1.search_pb2 import ListSessionsRequest

    if not sessions:
        return
    total, named = count(len(sessions), "session"), sessions[:most]
    request = ListSessionsRequest(ids=named, subagents=True, limit=most)
    titles = {one.id: one.title for one in connection.search(announce=False).ListSessions(request).sessions}
    output.note(f"{total} to forget:")
    output.choices(named, [titles.get(name, "") for name in named])
    if len(sessions) > most:
        output.note(f"  and {count(len(sessions) - most, 'other')}")


def _confirm(connection: "Connection", sessions: Sequence[str], yes: bool) -> None:
    _name(connection, sessions, _NAMED)
    if yes or not sessions:
        return
    if not sys.stdin.isatty():
        raise usage(f"Forgetting {count(len(sessions), 'session')} needs a confirmation.", "Add --yes.")
    if not typer.confirm("Delete from the archive?", err=True):
        output.note("Nothing was forgotten.")
        raise typer.Exit(1)
