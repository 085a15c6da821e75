"""Reads a SQLite database in place, WAL included, without changing it."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

# On macOS a plain fsync leaves the data in the drive's cache. Other systems ignore these.
FULL_SYNC = "PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON;"
_BUSY_SECONDS = 5
_NEEDS_WRITING = ("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_IOERR_SHM")


@contextmanager
def open_read_only(path: Path, ours: bool = False) -> Iterator[sqlite3.Connection]:
    """Opens a database without writing to it.

    Opening a resting WAL database creates -wal and -shm files, which only our own folder may get.
    """
    path = path if ours else path.resolve()
    wal = path.with_name(f"{path.name}-wal")
    with ExitStack() as stack:
        try:
            resting = not ours and not wal.exists() and _uses_wal(path)
            db = connect(path, "immutable=1" if resting else "mode=ro")
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith(_NEEDS_WRITING) or not path.exists():
                raise
            # SQLite cannot make the -shm file of a WAL in a read-only or full folder, nor undo a
            # killed write.
            logs = [wal]
            if ours:
                logs.append(path.with_name(f"{path.name}-journal"))
            if logs := [log for log in logs if log.exists() and log.stat().st_size]:
                copies = Path(
                    stack.enter_context(tempfile.TemporaryDirectory(prefix="threadline-"))
                )
                for file in (*logs, path):
                    shutil.copyfile(file, copies / file.name)
                db = connect(copies / path.name, "mode=rw")
            else:
                db = connect(path, "immutable=1")
        yield stack.enter_context(closing(db))


def _uses_wal(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(20)[18:] == b"\2\2"


def connect(path: Path, mode: str) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?{mode}"
    db = sqlite3.connect(
        uri, uri=True, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
    )
    try:
        db.execute("PRAGMA schema_version")
    except sqlite3.Error:
        db.close()
        raise
    db.row_factory = sqlite3.Row
    return db
