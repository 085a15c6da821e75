"""A job queue that goes on when its file does not: on a full disk, or when the file is deleted or
overwritten.
"""

import logging
import sqlite3
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ingest_worker.jobs.queues import JobQueue

log = logging.getLogger(__name__)


class LocalQueue(JobQueue):
    """Only for jobs that stay in this process.

    A lost one would leave its request waiting for ever.
    """

    def __init__(self, file: Path, name: str, threads: int) -> None:
        super().__init__(file, name, threads)
        # Nothing revokes a job, and Huey would ask the file before each and clear the answer after
        # it.
        self._huey.is_revoked = self._huey.delete = lambda *_: False
        self._waiting: dict[str, Any] = {}
        self._lock = threading.Lock()

    def put(self, job: Callable[..., None], *arguments: int | str, priority: float = 0) -> None:
        task = self._tasks[job.__name__].s(*arguments, priority=priority)
        with self._lock:
            self._waiting[task.id] = task
            try:
                self._huey.enqueue(task)
            except sqlite3.Error as error:
                log.debug("A job is kept in memory only: %s", error)
        self._queued.release()

    def _take_or_wait(self) -> Any:
        with self._lock:
            while self._waiting:
                stored = super()._take_or_wait()
                if task := self._waiting.pop(
                    stored.id if stored else next(iter(self._waiting)), None
                ):
                    return task
        return None
