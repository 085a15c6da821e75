"""forget"""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from gateway_cli import options, output
from threadline.errors import usage
from threadline.text import count

if TYPE_CHECKING:
    from gateway_cli.connection import Connection
    from threadline.v1.ingest_pb2 import ForgetResponse, Remnant

_NAMED = 10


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
        if not undo and (response.session_ids or purge):
            _confirm(response, yes)
            # First, because a kill must not leave the text of a session that can no longer be named.
            remains = _forget_derived(connection, response.session_ids)
            # Exactly what was shown is forgotten, whatever has vanished since.
            response = ingest.Forget(ForgetRequest(sessions=response.session_ids, purge=purge))
            remains += [one for one in _forget_derived(connection, response.session_ids) if one not in remains]
            response.remains.extend(remains)
            if response.session_ids and connection.data.replaced.exists():
                note = "the databases that `db restore` replaced"
                response.remains.add(kind="backups", where=str(connection.data.replaced), note=note)
    if as_json:
        output.print_message(response)
    else:
        done = "Brought back" if undo else "Forgot and purged" if purge else "Forgot"
        output.say(f"{done} {count(len(response.session_ids), 'session')}.")
        if response.remains:
            output.say("What remains:")
        for remnant in response.remains:
            output.say("  " + ": ".join(filter(None, [remnant.note, remnant.where])))
    output.notices(response.notices)


def _forget_derived(connection: "Connection", sessions: Sequence[str]) -> list["Remnant"]:
    """Handoffs, summaries and episodes, which can all be made again from a session that stays."""
    import shutil

    from gateway_cli.brain_files import BrainFolder
    from threadline.v1.continuity_pb2 import ForgetDerivedRequest
    from threadline.v1.ingest_pb2 import Remnant

    if not (connection.remote.continuity if connection.remote.is_set else connection.data.work.exists()):
        return []
    derived, remains = connection.continuity().ForgetDerived(ForgetDerivedRequest(sessions=sessions)), []
    for handoff in derived.handoff_ids:
        shutil.rmtree(connection.data.handoffs / handoff, ignore_errors=True)
    if derived.handoff_ids:
        remains.append(Remnant(kind="handoff", note="the sessions of any agent that was given a handoff of it"))
    for folder in map(BrainFolder, derived.brains):
        if folder.remove_episodes(sessions):
            note = "what the brain took from it, until `brain reset`"
            remains.append(Remnant(kind="brain", where=str(folder.path), note=note))
    return remains


def _confirm(preview: "ForgetResponse", yes: bool) -> None:
    if not preview.session_ids:
        return
    total = count(len(preview.session_ids), "session")
    output.note(f"{total} to forget:")
    for name in [*preview.session_ids[:_NAMED], *["…"] * (len(preview.session_ids) > _NAMED)]:
        output.note(f"  {name}")
    if yes:
        return
    if not sys.stdin.isatty():
        raise usage(f"Forgetting {total} needs a confirmation.", "Add --yes.")
    if not typer.confirm("Delete from the archive?", err=True):
        raise typer.Exit(1)
