"""Remembers where backups were put, so that a scrub can name those that hold its value."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from threadline.config.data_dir import DataDir, write_atomically
from threadline.redaction.scrubbed import Scrubbed
from threadline.store import blobs


def remember(data: DataDir, backup: Path) -> None:
    paths = dict.fromkeys([*_paths(data), str(backup)])
    # A read-only archive can be backed up too.
    with suppress(OSError):
        write_atomically(data.known_backups, json.dumps(list(paths)).encode())


def holding(data: DataDir, scrubbed: Scrubbed) -> Iterator[tuple[Path, str]]:
    """The backups that hold a value or cannot be read, each with a note that says which."""
    replaced = [history.parent for history in sorted(data.replaced.rglob(data.history.name))]
    for backup in [*map(Path, _paths(data)), *replaced]:
        try:
            if backup.parent.is_dir() and not backup.exists():
                continue
            if _holds(DataDir(backup).history, scrubbed):
                yield backup, "a backup"
        except (OSError, sqlite3.Error, *blobs.UNREADABLE):
            yield backup, "perhaps a backup that could not be read"


def _holds(history: Path, scrubbed: Scrubbed) -> bool:
    # As immutable, so that no file is made beside it.
    with closing(sqlite3.connect(f"{history.as_uri()}?immutable=1&mode=ro", uri=True)) as db:
        files = db.execute("SELECT id FROM files").fetchall()
        return any(scrubbed.is_in_blocks(blobs.original_bytes(db, file)) for (file,) in files)


def _paths(data: DataDir) -> list[str]:
    try:
        return [str(path) for path in json.loads(data.known_backups.read_bytes())]
    except (OSError, ValueError, TypeError):
        return []
