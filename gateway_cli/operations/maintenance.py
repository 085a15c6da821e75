"""Checks, backs up, restores, repairs and rebuilds the archive."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gateway_cli.backups import known_backups
from gateway_cli.backups import restore as restoring
from gateway_cli.backups.save import save
from gateway_cli.operations.choices import Database
from gateway_cli.operations.filters import provider_names
from gateway_cli.replies.plain_json import Json, plain, plain_list
from gateway_cli.services.caller import Caller
from gateway_cli.services.connection import Connection, connect
from threadline.errors import explain
from threadline.v1.history_pb2 import Notice
from threadline.v1.ingest_pb2 import (
    MAINTENANCE_REINDEX,
    MAINTENANCE_REPARSE,
    MaintainRequest,
    MaintainResult,
)
from threadline.v1.maintenance_pb2 import (
    CheckRequest,
    CheckResponse,
    CheckWorkRequest,
    CompactRequest,
    CompactResult,
    Damage,
    RepairRequest,
)


class Checked(NamedTuple):
    report: CheckResponse

    @property
    def notices(self) -> Sequence[Notice]:
        return self.report.notices

    def as_json(self) -> Json:
        return {"ok": not self.report.problems, **plain(self.report)}


class Copied(NamedTuple):
    """A backup that was made or restored."""

    path: Path
    report: CheckResponse
    details: Json

    @property
    def notices(self) -> list[Notice]:
        return [one for one in self.report.notices if one.kind not in ("not_scanned", "old_format")]

    def as_json(self) -> Json:
        return {
            "path": str(self.path),
            **self.details,
            "session_count": self.report.session_count,
            "event_count": self.report.event_count,
            "problems": plain_list(self.report.problems),
            "notices": plain_list(self.notices),
        }


class Repairs(NamedTuple):
    applied: bool
    repairs: list[Damage]
    problems: list[Damage]
    notices: Sequence[Notice]

    def as_json(self) -> Json:
        return {
            "applied": self.applied,
            "repairs": plain_list(self.repairs),
            "problems": plain_list(self.problems),
            "notices": plain_list(self.notices),
        }


def check_archive(caller: Caller) -> Checked:
    # It starts no service, since a worker would write, and may not start at all on a damaged
    # archive.
    with connect(caller._replace(no_daemon=True)) as connection:
        report: CheckResponse = connection.search(announce=False).Check(CheckRequest())
        if connection.remote.is_set and not connection.remote.continuity:
            report.notices.add(
                kind="work_unchecked",
                message="work.db was not checked: `remote.continuity` is unset.",
            )
        else:
            report.problems.extend(connection.continuity().CheckWork(CheckWorkRequest()).problems)
    return Checked(report)


def back_up(connection: Connection, path: Path) -> Copied:
    connection.require_local("A backup is made")
    path = path.expanduser().resolve()
    saved = save(connection.data, path)
    known_backups.remember(connection.data, path)
    return Copied(path, saved.report, {"files": saved.files, "bytes": saved.size})


def restore_backup(caller: Caller, path: Path, only: Database | None, force: bool) -> Copied:
    path = path.expanduser().resolve()
    with connect(caller) as connection:
        connection.require_local("A backup is restored")
        restored = restoring.restore(connection.data, path, only, force)
    report = restored.report
    if connection.data.history.name in restored.files:
        try:
            with connect(caller._replace(no_daemon=True)) as indexing:
                rebuild_index(indexing)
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
    replaced = restored.replaced and str(restored.replaced)
    return Copied(path, report, {"files": restored.files, "replaced": replaced})


def repair_archive(caller: Caller, apply: bool) -> Repairs:
    report = check_archive(caller).report
    repairs = [one for one in report.problems if one.repair]
    left = [one for one in report.problems if not one.repair]
    if apply and repairs:
        with connect(caller) as connection:
            # A worker mends some things as it starts, and may find more behind a first fault.
            tried = [*repairs, *caller.follow(connection.ingest().Repair(RepairRequest())).repairs]
        report = check_archive(caller).report
        left = list(report.problems)
        gone = {(one.kind, one.reason): one for one in tried}
        for one in left:
            gone.pop((one.kind, one.reason), None)
        repairs = list(gone.values())
    return Repairs(apply, repairs, left, report.notices)


def compact_archive(connection: Connection) -> CompactResult:
    result: CompactResult = connection.caller.follow(connection.ingest().Compact(CompactRequest()))
    return result


def rebuild_index(connection: Connection) -> MaintainResult:
    return _maintain(connection, MaintainRequest(operation=MAINTENANCE_REINDEX))


def reparse_originals(connection: Connection, providers: Sequence[str] | None) -> MaintainResult:
    return _maintain(
        connection,
        MaintainRequest(operation=MAINTENANCE_REPARSE, providers=provider_names(providers)),
    )


def _maintain(connection: Connection, request: MaintainRequest) -> MaintainResult:
    result: MaintainResult = connection.caller.follow(connection.ingest().Maintain(request))
    return result
