"""Puts restored databases in the place of the archive's own, which are kept.

Several files cannot be renamed at once. A restore therefore takes effect when its folder appears in
the data directory, and every step from there on can be repeated by whoever comes next.
"""

import os
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

# The database goes first: a reader that found it without its log would start an empty one.
_SUFFIXES = ("", "-wal", "-journal", "-shm")


def finish(home: Path, restoring: Path, replaced: Path, derived: Iterable[Path]) -> None:
    """Moves restored databases into place.

    `restoring` holds one folder of databases. Those that they replace go to its namesake in
    `replaced`.
    """
    with FileLock(home / "run" / "restore.lock"):
        for folder in list(restoring.glob("*")):
            if (folder / "history.db").exists():
                for path in derived:
                    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
            for database in sorted(folder.glob("*.db")):
                _set_aside(home / database.name, replaced / folder.name)
                database.replace(home / database.name)
            sync(home)
        if restoring.exists():
            shutil.rmtree(restoring)


def sync(path: Path) -> None:
    """A file's bytes, or a folder's names. Windows cannot open a folder."""
    if sys.platform != "win32" or path.is_file():
        descriptor = os.open(path, os.O_RDWR if path.is_file() else os.O_RDONLY)
        try:
            os.fsync(descriptor)
            if sys.platform == "darwin":  # There, fsync leaves the data in the drive's cache.
                import fcntl

                with suppress(OSError):  # Network volumes have no such call.
                    fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        finally:
            os.close(descriptor)


def _set_aside(database: Path, folder: Path) -> None:
    for suffix in _SUFFIXES:
        if (file := database.with_name(database.name + suffix)).exists():
            folder.mkdir(parents=True, exist_ok=True)
            file.replace(folder / file.name)
            sync(folder)
