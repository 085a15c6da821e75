"""db"""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gateway_cli.cli import options
from gateway_cli.terminal import output
from gateway_cli.terminal.layout import size
from threadline.errors import PARTLY_DONE
from threadline.text import count

if TYPE_CHECKING:
    from gateway_cli.services.caller import Caller
    from threadline.v1.history_pb2 import Notice
    from threadline.v1.ingest_pb2 import MaintainRequest
    from threadline.v1.maintenance_pb2 import CheckResponse, Damage

_NAMED = 5

db = typer.Typer(
    help="Check, back up, restore, repair and rebuild the archive.\n\nExample: threadline db check"
)


class Database(StrEnum):
    history = "history"
    work = "work"


@db.command()
def check(context: typer.Context, as_json: options.Json = False) -> None:
    """Read both databases and the index for damage, and change nothing.

    The exit status is 1 when there is a problem.

    Example: threadline db check
    """
    report = _checked(context)
    if as_json:
        output.print_json({"ok": not report.problems, **output.plain(report)})
    elif report.problems:
        _say_problems(report.problems)
    else:
        output.say(
            f"No problems in {count(report.session_count, 'session')} with"
            f" {count(report.event_count, 'event')}."
        )
    output.notices(report.notices)
    if report.problems:
        raise typer.Exit(1)


@db.command()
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
    from gateway_cli.backups.save import save
    from gateway_cli.services.connection import connect

    with connect(context) as connection:
        connection.require_local("A backup is made")
        saved = save(connection.data, path := path.expanduser().resolve())
    done = f"Saved {count(saved.report.session_count, 'session')} to {path} ({size(saved.size)})."
    _say_copy(saved.report, done, as_json, path=str(path), files=saved.files, bytes=saved.size)


@db.command()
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
    from gateway_cli.backups import restore as restoring
    from gateway_cli.services.connection import connect
    from threadline.errors import explain
    from threadline.v1.ingest_pb2 import MAINTENANCE_REINDEX, MaintainRequest

    with connect(context.obj) as connection:
        connection.require_local("A backup is restored")
        restored = restoring.restore(
            connection.data, path := path.expanduser().resolve(), only, force
        )
    report, has_history = restored.report, connection.data.history.name in restored.files
    if has_history:
        try:
            _maintained(
                context.obj._replace(no_daemon=True), MaintainRequest(operation=MAINTENANCE_REINDEX)
            )
        except Exception as fault:
            message = f"The index was not built: {explain(fault)} `threadline scan` builds it."
            report.notices.add(kind="index_behind", message=message)
    if restored.replaced:
        message = (
            f"What it replaced is in {restored.replaced}, and `threadline db restore` with that"
            " path puts it back."
            " Sessions that were forgotten after the backup are not forgotten in it."
        )
        report.notices.add(kind="archive_replaced", message=message)
    what = count(report.session_count, "session") if has_history else "work.db"
    replaced = restored.replaced and str(restored.replaced)
    _say_copy(
        report,
        f"Restored {what} from {path}.",
        as_json,
        path=str(path),
        files=restored.files,
        replaced=replaced,
    )


@db.command()
def repair(
    context: typer.Context,
    apply: Annotated[bool, typer.Option("--apply", help="Carry out the repairs.")] = False,
    as_json: options.Json = False,
) -> None:
    """Say how the damage that `db check` finds would be repaired, or repair it.

    The exit status is 3 when some of it cannot be repaired, and 1 when none can.

    Example: threadline db repair --apply
    """
    from gateway_cli.services.connection import connect
    from gateway_cli.terminal.progress import follow
    from threadline.v1.maintenance_pb2 import RepairRequest

    report = _checked(context)
    repairs = [one for one in report.problems if one.repair]
    left = [one for one in report.problems if not one.repair]
    if apply and repairs:
        with connect(context) as connection:
            # A worker mends some things as it starts, and may find more behind a first fault.
            tried = [*repairs, *follow(connection.ingest().Repair(RepairRequest())).repairs]
        report = _checked(context)
        left = list(report.problems)
        gone = {(one.kind, one.reason): one for one in tried}
        for one in left:
            gone.pop((one.kind, one.reason), None)
        repairs = list(gone.values())
    if as_json:
        _print_json(report.notices, left, applied=apply, repairs=list(map(output.plain, repairs)))
    else:
        for one in repairs:
            output.say(
                ("repaired: ", "green") if apply else ("would repair: ", "yellow"),
                f"{one.path}: {one.reason}",
            )
            output.say(f"  {one.repair}")
        _say_problems(left)
        if repairs and not apply:
            output.say("Nothing was changed. Add --apply to carry this out.")
        elif not (repairs or left):
            output.say("There is nothing to repair.")
    output.notices(report.notices)
    if left:
        raise typer.Exit(PARTLY_DONE if repairs else 1)


@db.command()
def compact(context: typer.Context, as_json: options.Json = False) -> None:
    """Give the archive's unused space back to the disk. Nothing is deleted, and searches go on
    meanwhile.

    Example: threadline db compact
    """
    from gateway_cli.services.connection import connect
    from gateway_cli.terminal.progress import follow
    from threadline.v1.maintenance_pb2 import CompactRequest

    with connect(context) as connection:
        result = follow(connection.ingest().Compact(CompactRequest()))
    if as_json:
        output.print_message(result)
    else:
        output.say(
            f"The archive took {size(result.bytes_before)}, and takes {size(result.bytes_after)}."
        )
    output.notices(result.notices)


@db.command()
def reindex(context: typer.Context, as_json: options.Json = False) -> None:
    """Build the search index again from the archive. The old one answers until the new one is
    whole.

    Example: threadline db reindex
    """
    from threadline.v1.ingest_pb2 import MAINTENANCE_REINDEX, MaintainRequest

    _maintain(context, MaintainRequest(operation=MAINTENANCE_REINDEX), "Indexed", as_json)


@db.command()
def reparse(
    context: typer.Context, providers: options.Providers = None, as_json: options.Json = False
) -> None:
    """Derive the events again from the archived originals, also where the agent's files are gone.

    Example: threadline db reparse --provider codex
    """
    from threadline.v1.ingest_pb2 import MAINTENANCE_REPARSE, MaintainRequest

    request = MaintainRequest(
        operation=MAINTENANCE_REPARSE, providers=options.provider_names(providers)
    )
    _maintain(context, request, "Parsed", as_json)


def _maintain(context: typer.Context, request: "MaintainRequest", done: str, as_json: bool) -> None:
    from gateway_cli.terminal import display

    result = _maintained(context.obj, request)
    if as_json:
        output.print_message(result)
    else:
        output.say(
            f"{done} {count(result.event_count, 'event')} in"
            f" {count(result.session_count, 'session')}."
        )
        display.problems(result.problems)
    output.notices(result.notices)
    if any(problem.incomplete for problem in result.problems):
        raise typer.Exit(PARTLY_DONE)


def _maintained(caller: "Caller", request: "MaintainRequest") -> Any:
    from gateway_cli.services.connection import connect
    from gateway_cli.terminal.progress import follow

    with connect(caller) as connection:
        return follow(connection.ingest().Maintain(request))


def _checked(context: typer.Context) -> "CheckResponse":
    from gateway_cli.services.connection import connect
    from threadline.v1.maintenance_pb2 import CheckRequest, CheckWorkRequest

    # It starts no service, since a worker would write, and may not start at all on a damaged
    # archive.
    with connect(context.obj._replace(no_daemon=True)) as connection:
        report: CheckResponse = connection.search(announce=False).Check(CheckRequest())
        if connection.remote.is_set and not connection.remote.continuity:
            report.notices.add(
                kind="work_unchecked",
                message="work.db was not checked: `remote.continuity` is unset.",
            )
        else:
            report.problems.extend(connection.continuity().CheckWork(CheckWorkRequest()).problems)
    return report


def _say_copy(report: "CheckResponse", done: str, as_json: bool, **fields: Any) -> None:
    notices = [
        notice for notice in report.notices if notice.kind not in ("not_scanned", "old_format")
    ]
    if as_json:
        _print_json(
            notices,
            report.problems,
            **fields,
            session_count=report.session_count,
            event_count=report.event_count,
        )
    else:
        output.say(done)
        _say_problems(report.problems)
    output.notices(notices)
    if report.problems:
        raise typer.Exit(PARTLY_DONE)


def _print_json(notices: Iterable["Notice"], problems: Iterable["Damage"], **fields: Any) -> None:
    lists = {
        "problems": list(map(output.plain, problems)),
        "notices": list(map(output.plain, notices)),
    }
    output.print_json(fields | lists)


def _say_problems(problems: Sequence["Damage"]) -> None:
    for problem in problems:
        output.say(("problem: ", "bold red"), f"{problem.path}: {problem.reason}")
        for name in [*problem.session_ids[:_NAMED], *["…"] * (len(problem.session_ids) > _NAMED)]:
            output.say((f"  {name}", "dim"))
        output.say(f"  {problem.fix}")
