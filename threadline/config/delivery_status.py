"""Why this machine's history is not reaching a remote archive.

The archive cannot say: it may never hear of it.
"""

from contextlib import suppress
from pathlib import Path

from threadline.config.data_dir import DataDir, write_atomically
from threadline.config.remote import Remote
from threadline.errors import ThreadlineError
from threadline.v1.history_pb2 import Notice


def record(data: DataDir, error: ThreadlineError | None) -> None:
    """Notes whether sending to the archive works. Called after each of the worker's attempts."""
    with suppress(OSError):
        if error:
            write_atomically(_file(data), f"{error.message} {error.fix}".encode(errors="replace"))
        else:
            _file(data).unlink(missing_ok=True)


def notices(data: DataDir, far: Remote) -> list[Notice]:
    with suppress(OSError):
        if far.ingest:
            reason = _file(data).read_text("utf-8", "replace")
            return [
                Notice(
                    kind="not_sent",
                    message=f"This machine's history is not reaching the archive. {reason}",
                )
            ]
    return []


def _file(data: DataDir) -> Path:
    return data.run / "sending.failure"
