"""The durable log of what was asked for, and the handle by which a caller follows a request."""

import json
import threading
import time
from collections.abc import Callable, Sequence
from enum import StrEnum
from sqlite3 import Connection
from typing import Any

from threadline.errors import ThreadlineError


class Request(StrEnum):
    SCAN = "scan"
    IMPORT = "import"
    REPARSE = "reparse"
    REINDEX = "reindex"
    FORGET = "forget"
    PURGE = "purge"
    REPAIR = "repair"
    REDERIVE = "rederive"
    COMPACT = "compact"
    FIND_SECRETS = "find_secrets"
    SCRUB = "scrub"


class Run:
    """The progress and the result of one request. `request` is its row in the log, if any."""

    def __init__(self, number: int, request: int | None) -> None:
        self.number = number
        self.request = request
        self.started = time.monotonic()
        self.stage = "reading"
        self.done_bytes = self.total_bytes = 0
        self.error: ThreadlineError | None = None
        self.folder_readers: set[str] = set()
        """The providers whose listing depended on the known folders."""
        self.work: Callable[[], Any] | None = None
        """What its job does, when that cannot be written in the job's row."""
        self.outcome: Any = None
        self.finished = threading.Event()


def record(db: Connection, kind: Request, arguments: Sequence[str] = ()) -> int:
    """Make a request durable, in the caller's transaction."""
    query = "INSERT INTO requests (kind, arguments) VALUES (?, ?)"
    request = db.execute(query, (kind, json.dumps(list(arguments)))).lastrowid
    assert request
    return request
