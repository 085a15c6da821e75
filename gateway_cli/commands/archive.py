"""forget and db"""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from gateway_cli import options, output
from gateway_cli.commands.collect import PARTLY_DONE
from threadline.errors import usage
from threadline.text import count

if TYPE_CHECKING:
    from gateway_cli.connection import Connection
    from threadline.v1.ingest_pb2 import ForgetResponse, MaintainRequest

_NAMED = 10

db = typer.Typer(help="Rebuild what is derived from the archive.\n\nExample: threadline db reindex")


def forget(
    context: typer.Context,
    sessions: Annotated[list[str] | None, typer.Argument(metavar="ID...", help="The sessions to forget.")] = None,
    missing: Annotated[bool, typer.Option("--missing", help="Every session whose source has vanished.")] = False,
    purge: Annotated[bool, typer.Option("--purge", help="Also rebuild and vacuum, so that no trace is left.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Let forgotten sessions be scanned again.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    as_json: options.Json = False,
) -> None:
    """Delete sessions, with their sub-agents, from the archive and from every later scan.

    The agent's own files are not touched. The archive may hold the only copy.

    Example: threadline forget 3f2a9c1e --purge
    """
    from gateway_cli.connection import connect
    from threadline.v1.ingest_pb2 import ForgetRequest

    request = ForgetRequest(sessions=sessions, missing=missing, purge=purge, undo=undo)
    with connect(context) as connection:
        ingest = connection.ingest()
        request.dry_run = not undo
        response = ingest.Forget(request)
        if not undo and (response.sessions or purge):
            _confirm(response, yes)
            # Exactly what was shown is forgotten, whatever has vanished since.
            response = ingest.Forget(ForgetRequest(sessions=response.sessions, purge=purge))
            if connection.data.work.exists():
                _forget_derived(connection, response)
    if as_json:
        output.print_message(response)
    else:
        done = "Brought back" if undo else "Forgot and purged" if purge else "Forgot"
        output.say(f"{done} {count(len(response.sessions), 'session')}.")
        if response.remains:
            output.say("What remains:")
        for remnant in response.remains:
            output.say("  " + ": ".join(filter(None, [remnant.note, remnant.where])))
    output.notices(response.notices)


def _forget_derived(connection: "Connection", response: "ForgetResponse") -> None:
    import shutil

    from gateway_cli.brain_files import BrainFolder
    from threadline.v1.continuity_pb2 import ForgetDerivedRequest

    derived = connection.continuity().ForgetDerived(ForgetDerivedRequest(sessions=response.sessions))
    for handoff in derived.handoff_ids:
        shutil.rmtree(connection.data.handoffs / handoff, ignore_errors=True)
    if derived.handoff_ids:
        response.remains.add(kind="handoff", note="the sessions of any agent that was given a handoff of it")
    for folder in map(BrainFolder, derived.brains):
        if folder.remove_episodes(response.sessions):
            response.remains.add(
                kind="brain", where=str(folder.path), note="what the brain took from it, until `brain reset`"
            )


def _confirm(preview: "ForgetResponse", yes: bool) -> None:
    if not preview.sessions:
        return
    total = count(len(preview.sessions), "session")
    output.note(f"{total} to forget:")
    for name in [*preview.sessions[:_NAMED], *["…"] * (len(preview.sessions) > _NAMED)]:
        output.note(f"  {name}")
    if yes:
        return
    if not sys.stdin.isatty():
        raise usage(f"Forgetting {total} needs a confirmation.", "Add --yes.")
    if not typer.confirm("Delete from the archive?", err=True):
        raise typer.Exit(1)


@db.command()
def reindex(context: typer.Context, as_json: options.Json = False) -> None:
    """Build the search index again from the archive. The old one answers until the new one is whole.

    Example: threadline db reindex
    """
    from threadline.v1.ingest_pb2 import MAINTENANCE_REINDEX, MaintainRequest

    _maintain(context, MaintainRequest(operation=MAINTENANCE_REINDEX), "Indexed", as_json)


@db.command()
def reparse(context: typer.Context, providers: options.Providers = None, as_json: options.Json = False) -> None:
    """Derive the events again from the archived originals, also where the agent's files are gone.

    Example: threadline db reparse --provider codex
    """
    from threadline.v1.ingest_pb2 import MAINTENANCE_REPARSE, MaintainRequest

    request = MaintainRequest(operation=MAINTENANCE_REPARSE, providers=options.provider_names(providers))
    _maintain(context, request, "Parsed", as_json)


def _maintain(context: typer.Context, request: "MaintainRequest", done: str, as_json: bool) -> None:
    from gateway_cli import display
    from gateway_cli.connection import connect
    from gateway_cli.progress import follow

    with connect(context) as connection:
        result = follow(connection.ingest().Maintain(request))
    if as_json:
        output.print_message(result)
    else:
        output.say(f"{done} {count(result.events, 'event')} in {count(result.sessions, 'session')}.")
        display.problems(result.problems)
    output.notices(result.notices)
    if any(problem.incomplete for problem in result.problems):
        raise typer.Exit(PARTLY_DONE)
