"""What a backup and a restore both do to files."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from hashlib import file_digest
from pathlib import Path

from gateway_cli.services import composition
from threadline.config.data_dir import DataDir, write_atomically
from threadline.rpc.channels import LocalChannel
from threadline.store.checks.databases import noting_corruption
from threadline.store.replacement import sync
from threadline.store.sqlite_files import open_read_only
from threadline.v1.continuity_pb2_grpc import ContinuityServiceStub
from threadline.v1.maintenance_pb2 import CheckRequest, CheckResponse, CheckWorkRequest, Damage
from threadline.v1.search_pb2_grpc import SearchServiceStub

MANIFEST = "backup.json"


def copy_database(source: Path, target: Path) -> list[Damage]:
    """Copy one consistent view of a database, and return what stopped that.

    The unused pages, where forgotten text may linger, are left out.
    """
    found: list[Damage] = []
    target.touch(mode=0o600)
    if source.exists():
        with noting_corruption(source, found), open_read_only(source, ours=True) as db:
            try:
                db.execute("VACUUM INTO ?", (str(target),))
            except sqlite3.IntegrityError as error:
                error.sqlite_errorname = (
                    "SQLITE_CORRUPT"  # Only a damaged table breaks its own constraints.
                )
                raise
    sync(target)
    return found


def other_files(data: DataDir) -> Iterator[Path]:
    """The relative paths of all that cannot be derived again, beside the databases."""
    folders = (data.handoffs, data.brains, data.agent_settings)
    for path in (
        data.settings,
        *(file for folder in folders for file in sorted(folder.rglob("*"))),
    ):
        if path.is_file():
            yield path.relative_to(data.path)


def copy_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileNotFoundError):  # A handoff or a brain may be forgotten meanwhile.
        write_atomically(target, source.read_bytes())
        shutil.copymode(source, target)


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def check(copy: DataDir) -> CheckResponse:
    search = SearchServiceStub(LocalChannel(composition.local_search(copy)))  # type: ignore[call-overload]
    work = ContinuityServiceStub(LocalChannel(composition.local_continuity(copy, True)))  # type: ignore[call-overload]
    report: CheckResponse = search.Check(CheckRequest(without_index=True))
    report.problems.extend(work.CheckWork(CheckWorkRequest()).problems)
    return report


def has_no_history(report: CheckResponse) -> bool:
    return any(notice.kind == "not_scanned" for notice in report.notices)
