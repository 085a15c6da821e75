"""Huey queues on the SQLite broker, and the count of the jobs that make up one request.

Huey runs a job at most once, so a job is only a hint: it carries ids, and a worker that starts
derives its work from history.db, not from the queue.
"""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from huey import SqliteHuey
from huey.consumer import Consumer
from huey.consumer import Worker as HueyWorker

from threadline.errors import ThreadlineError

_POLL_SECONDS = 5.0


class Stopping(Exception):
    """The worker is shutting down. What is left is done at its next start."""


class JobQueue:
    def __init__(self, broker: Path, name: str, threads: int) -> None:
        # The queue need not survive a crash, so it keeps no journal on disk.
        self._huey = SqliteHuey(
            name, filename=str(broker), results=False, fsync=False, journal_mode="memory", cache_mb=1, timeout=30
        )
        self._tasks: dict[str, Any] = {}
        self._threads = threads
        self._queued = queued = threading.Semaphore(0)

        class WakingWorker(HueyWorker):  # type: ignore[misc]
            def sleep(self) -> None:
                """Jobs come from this process, so waking on each costs less than polling, and is quicker."""
                queued.acquire(timeout=_POLL_SECONDS)

        class EmbeddedConsumer(Consumer):  # type: ignore[misc]
            worker_class = WakingWorker

            def _set_signal_handlers(self) -> None:
                """The host process owns the signals."""

        self._consumer = EmbeddedConsumer(self._huey, workers=threads, periodic=False, scheduler_interval=60)

    def register(self, *jobs: Callable[..., None]) -> None:
        for job in jobs:
            self._tasks[job.__name__] = self._huey.task(name=job.__name__)(job)

    def put(self, job: Callable[..., None], *arguments: int | str, priority: float = 0) -> None:
        self._tasks[job.__name__](*arguments, priority=priority)
        self._queued.release()

    def start(self) -> None:
        self._consumer.start()

    def stop(self) -> None:
        self._consumer.stop_flag.set()
        self._queued.release(self._threads)
        self._consumer.stop(graceful=True)
        self._huey.storage.close()


class Run:
    """One request in progress. `when_drained` is called once its last job has ended."""

    def __init__(self, number: int, request: int | None, when_drained: Callable[["Run"], None]) -> None:
        self.number = number
        self.request = request
        self.started = time.monotonic()
        self.stage = "reading"
        self.done_bytes = self.total_bytes = 0
        self.error: ThreadlineError | None = None
        self.folder_readers: set[str] = set()
        """The providers whose listing depended on the known folders."""
        self.outcome: Any = None
        self.finished = threading.Event()
        self._when_drained = when_drained
        self._jobs = 0
        self._lock = threading.Lock()

    def expect(self, size: int = 0) -> None:
        with self._lock:
            self._jobs += 1
            self.total_bytes += size

    def advance(self, size: int) -> None:
        with self._lock:
            self.done_bytes += size

    def await_other_jobs(self, stopping: threading.Event) -> None:
        """Called from one of the run's jobs."""
        while self._jobs > 1:
            if stopping.wait(0.01):
                raise Stopping

    def job_ended(self) -> None:
        with self._lock:
            self._jobs -= 1
            drained = self._jobs == 0
        if drained:
            self._when_drained(self)
