"""threadline db"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.operations.choices import Database
from gateway_cli.terminal import output
from threadline.errors import PARTLY_DONE

if TYPE_CHECKING:
    from threadline.v1.ingest_pb2 import MaintainResult

app = typer.Typer(
    help="Check, back up, restore, repair and rebuild the archive.\n\nExample: threadline db check"
)


@app.command()
def check(context: typer.Context, as_json: options.Json = False) -> None:
    """Read both databases and the index for damage, and change nothing.

    The exit status is 1 when there is a problem.

    Example: threadline db check
    """
    from gateway_cli.operations.maintenance import check_archive
    from gateway_cli.terminal.maintenance import print_check

    reply = check_archive(context.obj)
    output.answer(reply, as_json, print_check)
    if reply.report.problems:
        raise typer.Exit(1)


@app.command()
def backup(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A new folder.")],
    as_json: options.Json = False,
) -> None:
    """Copy both databases, the settings and the handoffs, and check the copy. The services may be
    running.

    The copy is not masked. The exit status is 3 when it holds damage that the archive has.

    Example: threadline db backup ~/backups/threadline-march
    """
    from gateway_cli.operations.maintenance import back_up
    from gateway_cli.terminal.maintenance import print_backup

    with connected(context) as connection:
        reply = back_up(connection, path)
    output.answer(reply, as_json, print_backup)
    if reply.report.problems:
        raise typer.Exit(PARTLY_DONE)


@app.command()
def restore(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A folder that `db backup` wrote.")],
    only: Annotated[Database | None, typer.Option(help="Restore just this database.")] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Also when it has changed or holds damage.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Check a backup and put it in the archive's place. The services must be stopped.

    The databases that it replaces are kept, in the data directory's replaced/.

    Example: threadline db restore ~/backups/threadline-march
    """
    from gateway_cli.operations.maintenance import restore_backup
    from gateway_cli.terminal.maintenance import print_restored

    reply = restore_backup(context.obj, path, only, force)
    output.answer(reply, as_json, print_restored)
    if reply.report.problems:
        raise typer.Exit(PARTLY_DONE)


@app.command()
def repair(
    context: typer.Context,
    apply: Annotated[bool, typer.Option("--apply", help="Carry out the repairs.")] = False,
    as_json: options.Json = False,
) -> None:
    """Say how the damage that `db check` finds would be repaired, or repair it.

    The exit status is 3 when some of it cannot be repaired, and 1 when none can.

    Example: threadline db repair --apply
    """
    from gateway_cli.operations.maintenance import repair_archive
    from gateway_cli.terminal.maintenance import print_repairs

    reply = repair_archive(context.obj, apply)
    output.answer(reply, as_json, print_repairs)
    if reply.problems:
        raise typer.Exit(PARTLY_DONE if reply.repairs else 1)


@app.command()
def compact(context: typer.Context, as_json: options.Json = False) -> None:
    """Give the archive's unused space back to the disk. Nothing is deleted, and searches go on
    meanwhile.

    Example: threadline db compact
    """
    from gateway_cli.operations.maintenance import compact_archive
    from gateway_cli.terminal.maintenance import print_compacted

    with connected(context) as connection:
        reply = compact_archive(connection)
    output.answer(reply, as_json, print_compacted)


@app.command()
def reindex(context: typer.Context, as_json: options.Json = False) -> None:
    """Build the search index again from the archive. The old one answers until the new one is
    whole.

    Example: threadline db reindex
    """
    from gateway_cli.operations.maintenance import rebuild_index
    from gateway_cli.services.connection import connect

    with connect(context.obj) as connection:
        _report(rebuild_index(connection), "Indexed", as_json)


@app.command()
def reparse(
    context: typer.Context, providers: options.Providers = None, as_json: options.Json = False
) -> None:
    """Derive the events again from the archived originals, also where the agent's files are gone.

    Example: threadline db reparse --provider codex
    """
    from gateway_cli.operations.maintenance import reparse_originals
    from gateway_cli.services.connection import connect

    with connect(context.obj) as connection:
        _report(reparse_originals(connection, providers), "Parsed", as_json)


def _report(result: "MaintainResult", done: str, as_json: bool) -> None:
    from gateway_cli.terminal.maintenance import print_rebuilt

    output.answer(result, as_json, print_rebuilt, done)
    if any(problem.incomplete for problem in result.problems):
        raise typer.Exit(PARTLY_DONE)
