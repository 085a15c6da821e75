"""Writes a backup: a data directory without what can be derived, and a manifest of checksums."""

import json
import os
import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from gateway_cli.backups import backup_files
from threadline import __version__
from threadline.config.data_dir import DataDir, write_atomically
from threadline.errors import ThreadlineError, usage
from threadline.store.replacement import sync
from threadline.v1.maintenance_pb2 import CheckResponse


class Saved(NamedTuple):
    files: list[str]
    size: int
    report: CheckResponse


def save(data: DataDir, target: Path) -> Saved:
    """The folder gets its name only when it is whole."""
    _refuse_bad_request(data, target)
    draft = DataDir(target.with_name(f"{target.name}.{os.urandom(4).hex()}.partial"))
    draft.path.parent.mkdir(parents=True, exist_ok=True)
    draft.path.mkdir(mode=0o700)
    try:
        # work.db first, so that every session that it names is in the copy of history.db.
        for source in (data.work, data.history):
            for damage in backup_files.copy_database(source, draft.path / source.name):
                fix = (
                    "Stop the services and copy the data directory as it is."
                    " Then run `threadline db check`."
                )
                raise ThreadlineError(
                    "damaged_archive", f"{source} cannot be backed up. {damage.reason}", fix
                )
        for name in backup_files.other_files(data):
            backup_files.copy_file(data.path / name, draft.path / name)
        report = backup_files.check(draft)
        # Only the archive's own index can tell that it once had some.
        if backup_files.has_no_history(report):
            report.problems.extend(
                one for one in backup_files.check(data).problems if one.path == data.history.name
            )
        files = {
            path.relative_to(draft.path).as_posix(): path
            for path in draft.path.rglob("*")
            if path.is_file()
        }
        manifest = {
            "version": __version__,
            "created_at": datetime.now(UTC)
            .isoformat(timespec="milliseconds")
            .replace("+00:00", "Z"),
            "sha256": {name: backup_files.digest(path) for name, path in sorted(files.items())},
        }
        write_atomically(
            draft.path / backup_files.MANIFEST, json.dumps(manifest, indent=2).encode()
        )
        size = sum(path.stat().st_size for path in files.values())
        sync(draft.path)
        if target.exists():
            target.rmdir()
        draft.path.rename(target)
        sync(target.parent)
    finally:
        shutil.rmtree(draft.path, ignore_errors=True)
    return Saved(sorted(files), size, report)


def _refuse_bad_request(data: DataDir, target: Path) -> None:
    if data.restoring.exists():
        data.create()
    if not any(
        database.exists() and database.stat().st_size for database in (data.history, data.work)
    ):
        raise ThreadlineError(
            "not_found", f"There is no archive in {data.path}.", "Run `threadline scan` first."
        )
    if target.is_relative_to(data.path):
        raise usage(
            "A backup inside the data directory would be lost with it.",
            "Name a folder somewhere else.",
        )
    if target.exists() and (
        not target.is_dir() or any(target.iterdir()) or os.path.ismount(target)
    ):
        raise usage(f"{target} exists, and a backup replaces nothing.", "Name a new folder.")
