"""Checks a copy of a backup, and only then lets it take the archive's place."""

import json
import os
import shutil
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from gateway_cli.backups import backup_files
from gateway_cli.services.slots import SERVICES, Slot
from threadline.config.data_dir import DataDir
from threadline.errors import ThreadlineError, usage
from threadline.store.checks.damage import Kind
from threadline.store.replacement import sync
from threadline.v1.maintenance_pb2 import CheckResponse


class Restored(NamedTuple):
    files: list[str]
    replaced: Path | None
    report: CheckResponse


def restore(data: DataDir, source: Path, only: str | None, force: bool) -> Restored:
    backup = DataDir(source)
    names = [one.name for one in (backup.history, backup.work) if only in (None, one.stem)]
    if source == data.path:
        raise usage(
            "That is the data directory itself.", "Name a folder that `threadline db backup` wrote."
        )
    if not (names := [name for name in names if (source / name).is_file()]):
        message = f"{source} holds no {only or 'history'}.db."
        raise ThreadlineError(
            "not_found", message, "Name a folder that `threadline db backup` wrote."
        )
    others = (
        []
        if only
        else [name for name in backup_files.other_files(backup) if _is_lacking(data, name)]
    )
    with ExitStack() as stack:
        _keep_services_out(data, stack)
        if not force:
            _compare_checksums(source, [*names, *(name.as_posix() for name in others)])
        stamp = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{os.urandom(2).hex()}"
        # The next worker empties the staging folder, should this be killed.
        shutil.rmtree(data.staging, ignore_errors=True)
        draft = DataDir(data.staging / stamp)
        draft.path.mkdir(parents=True)
        stack.callback(shutil.rmtree, data.staging, ignore_errors=True)
        for name in names:
            for damage in backup_files.copy_database(source / name, draft.path / name):
                raise _bad_backup(f"{name}: {damage.reason}", can_force=False)
        report = backup_files.check(draft)
        for damage in report.problems:
            if damage.kind == Kind.CORRUPT or not force:
                raise _bad_backup(
                    f"{damage.path}: {damage.reason}", can_force=damage.kind != Kind.CORRUPT
                )
        if backup.history.name in names and not force and backup_files.has_no_history(report):
            raise _bad_backup(f"{backup.history.name} is empty.")
        # The settings first, since they may exclude folders from the scan that follows.
        for other in others:
            backup_files.copy_file(source / other, data.path / other)
        sync(draft.path)
        data.staging.rename(data.restoring)
        sync(data.path)
        data.create()
    replaced = data.replaced / stamp
    return Restored(
        [*names, *(name.as_posix() for name in others)],
        replaced if replaced.exists() else None,
        report,
    )


def _is_lacking(data: DataDir, name: Path) -> bool:
    """A brain comes back whole or not at all, since its state.json, which is copied last, describes
    its other files.
    """
    if name.parts[0] == data.brains.name and (data.brains / name.parts[1] / "state.json").exists():
        return False
    return not (data.path / name).exists()


def _keep_services_out(data: DataDir, stack: ExitStack) -> None:
    for name in SERVICES:
        slot = Slot(data, name)
        try:
            stack.enter_context(slot.take())
        except ThreadlineError as held:
            fix = "Run `threadline services stop`, then the command again."
            raise ThreadlineError(held.kind, held.message, fix) from None
        slot.publish()


def _compare_checksums(source: Path, names: list[str]) -> None:
    """A copy of a data directory, or one that a restore set aside, has no manifest."""
    if not (manifest := source / backup_files.MANIFEST).exists():
        return
    try:
        expected = dict(json.loads(manifest.read_bytes())["sha256"])
    except (ValueError, KeyError, TypeError):
        raise _bad_backup(f"{backup_files.MANIFEST} cannot be read.") from None
    for name, digest in expected.items():
        if not (source / name).is_file():
            raise _bad_backup(f"{name} is gone from it.")
        if name in names and backup_files.digest(source / name) != digest:
            raise _bad_backup(f"{name} has changed since it was written.")


def _bad_backup(reason: str, can_force: bool = True) -> ThreadlineError:
    fix = "Use another backup"
    if can_force:
        fix += ", or add --force to restore this one as it is"
    return ThreadlineError(
        "bad_backup", f"The backup is damaged, so nothing was restored. {reason}", f"{fix}."
    )
