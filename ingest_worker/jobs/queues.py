"""Huey queues on SQLite or Redis, and the count of the jobs that make up one request.

Huey runs a job at most once, so a job is only a hint: it carries ids, and a worker that starts
derives its work from history.db, not from the queue.
"""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from huey import Huey, PriorityRedisHuey, SqliteHuey
from huey.consumer import Consumer
from huey.consumer import Worker as HueyWorker
from huey.registry import Message
from huey.serializer import Serializer

from threadline.errors import ThreadlineError

log = logging.getLogger(__name__)

_POLL_SECONDS, _SHARED_POLL_SECONDS = 5.0, 0.5
_JOB = msgspec.json.Decoder(tuple[str, str, float | None, tuple[bool | int | str, ...]])


class Stopping(Exception):
    """The worker is shutting down. What is left is done at its next start."""


def stopped() -> ThreadlineError:
    fix = "Run the command again; the work goes on from where it stopped."
    return ThreadlineError("stopped", "The ingest worker was stopped.", fix)


class _JsonSerializer(Serializer):  # type: ignore[misc]
    """Huey's own would unpickle, and so run, whatever someone put on the queue."""

    def serialize(self, message: Message) -> bytes:
        return msgspec.json.encode((message.id, message.name, message.priority, message.args))

    def deserialize(self, data: bytes) -> Message:
        number, name, priority, arguments = _JOB.decode(data)
        return Message(id=number, name=name, priority=priority, args=arguments, kwargs={})


def _broker(place: Path | str, name: str) -> Huey:
    common = {"results": False, "serializer": _JsonSerializer()}
    if isinstance(place, Path):
        # The queue need not survive a crash, so it keeps no journal on disk.
        local = {"fsync": False, "journal_mode": "memory", "cache_mb": 1, "timeout": 30}
        return SqliteHuey(name, filename=str(place), **local, **common)
    try:
        from redis import ConnectionPool

        pool = ConnectionPool.from_url(place, socket_timeout=5, socket_connect_timeout=2)
    except ImportError:
        fix = "Install threadline with its extra, as in `pipx install '.[redis]'`."
        raise ThreadlineError(
            "bad_setting", "`remote.broker_url` needs the redis package.", fix
        ) from None
    except ValueError:
        raise ThreadlineError(
            "bad_setting", "`remote.broker_url` is malformed.", "Write redis://HOST:PORT/0."
        ) from None
    return PriorityRedisHuey(name, connection_pool=pool, clean_name=False, blocking=False, **common)


class JobQueue:
    def __init__(self, broker: Path | str, name: str, threads: int, shared: bool = False) -> None:
        """`broker` is a SQLite file or a Redis URL.

        A `shared` queue also gets jobs from other processes.
        """
        self._huey = _broker(broker, name)
        self._take, self._huey.dequeue = self._huey.dequeue, self._take_or_wait
        self._is_failing = False
        self._tasks: dict[str, Any] = {}
        self._threads = threads
        self._queued = queued = threading.Semaphore(0)

        class WakingWorker(HueyWorker):  # type: ignore[misc]
            def sleep(self) -> None:
                """Waking on each job from this process costs less than polling, and is quicker."""
                queued.acquire(timeout=_SHARED_POLL_SECONDS if shared else _POLL_SECONDS)

        class EmbeddedConsumer(Consumer):  # type: ignore[misc]
            worker_class = WakingWorker

            def _set_signal_handlers(self) -> None:
                """The host process owns the signals."""

        self._consumer = EmbeddedConsumer(
            self._huey, workers=threads, periodic=False, scheduler_interval=60
        )

    def register(self, *jobs: Callable[..., None]) -> None:
        for job in jobs:
            self._tasks[job.__name__] = self._huey.task(name=job.__name__)(job)

    def put(self, job: Callable[..., None], *arguments: int | str, priority: float = 0) -> None:
        self._tasks[job.__name__](*arguments, priority=priority)
        self._queued.release()

    def waiting(self) -> int:
        return int(self._huey.pending_count())

    def clear(self) -> None:
        self._huey.storage.flush_queue()

    def start(self) -> None:
        self._consumer.start()

    def stop(self) -> None:
        self._consumer.stop_flag.set()
        self._queued.release(self._threads)
        self._consumer.stop(graceful=True)
        self._huey.storage.close()

    def _take_or_wait(self) -> Any:
        """Huey would log every failed poll for as long as Redis is away."""
        try:
            task, self._is_failing = self._take(), False
        except Exception:
            if not self._is_failing:
                log.warning("Taking a job failed", exc_info=True)
            task, self._is_failing = None, True
        return task


class Run:
    """One request in progress. `when_drained` is called once its last job has ended."""

    def __init__(
        self, number: int, request: int | None, when_drained: Callable[["Run"], None]
    ) -> None:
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
