"""Where Huey's queues are kept: in memory, in a SQLite file or on Redis."""

import logging
import sqlite3
import threading
from collections.abc import Callable
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import TypeVar

from huey.storage import BaseStorage, MemoryStorage, PriorityRedisStorage, SqliteStorage

from threadline.errors import ThreadlineError
from threadline.system.logs import fields

log = logging.getLogger(__name__)

T = TypeVar("T")


class Queue(StrEnum):
    """There are two, so that a backlog of reads holds up no indexing or `forget`."""

    READS = "reads"
    """Any process may take these."""
    CONTROL = "control"
    """Only the worker takes these, since it holds the writers of the store and the index."""


class Broker:
    """Falls back to memory when its storage fails, until `reconnect` succeeds.

    `place` is a Redis URL, a SQLite file, or None for memory.
    """

    def __init__(self, place: str | Path | None, host_id: str) -> None:
        self._place = place
        self._names = {
            Queue.READS: f"threadline-{host_id}",
            Queue.CONTROL: f"threadline-{host_id}:control",
        }
        self._storages = self._in_memory()
        self._lock = threading.Lock()
        self._has_warned = False
        self.is_connected = False
        self.reconnect()

    @property
    def is_redis_away(self) -> bool:
        return isinstance(self._place, str) and not self.is_connected

    def use(self, queue: Queue, action: Callable[[BaseStorage], T]) -> T:
        """Act on a queue's storage. The messages in one that fails are left behind."""
        with self._lock:
            try:
                return action(self._storages[queue])
            except Exception as fault:
                self._fall_back(fault)
                return action(self._storages[queue])

    def reconnect(self) -> None:
        """Open the storage anew, since its file may have been deleted or its server be back."""
        if self._place is None:
            return
        try:
            storages = {queue: _open(self._place, name) for queue, name in self._names.items()}
        except ThreadlineError:
            raise
        except Exception as fault:
            if self.is_connected or not self._has_warned:
                with self._lock:
                    self._fall_back(fault)
            return
        with self._lock:
            self._replace(storages)
            self.is_connected = True
            self._has_warned = False

    def close(self) -> None:
        with self._lock:
            self._replace(self._in_memory())

    def _fall_back(self, fault: Exception) -> None:
        log.warning("The job queue failed", extra=fields(error=type(fault).__name__))
        self._replace(self._in_memory())
        self.is_connected = False
        self._has_warned = True

    def _replace(self, storages: dict[Queue, BaseStorage]) -> None:
        for storage in self._storages.values():
            with suppress(sqlite3.Error):
                storage.close()
        self._storages = storages

    def _in_memory(self) -> dict[Queue, BaseStorage]:
        return {queue: MemoryStorage(name) for queue, name in self._names.items()}


def _open(place: str | Path, name: str) -> BaseStorage:
    if isinstance(place, str):
        return _on_redis(place, name)
    try:
        return _in_file(place, name)
    except sqlite3.DatabaseError:
        place.unlink(missing_ok=True)
        return _in_file(place, name)


def _in_file(file: Path, name: str) -> BaseStorage:
    # The queue need not survive a crash, so it keeps no journal on disk.
    return SqliteStorage(name, str(file), cache_mb=1, fsync=False, journal_mode="memory")


def _on_redis(url: str, name: str) -> BaseStorage:
    try:
        from redis import ConnectionPool

        pool = ConnectionPool.from_url(url, socket_timeout=5, socket_connect_timeout=2)
    except ImportError:
        message = "`remote.broker_url` needs the redis package."
        fix = "Install threadline with its extra, as in `pipx install '.[redis]'`."
        raise ThreadlineError("bad_setting", message, fix) from None
    except ValueError:
        message = "`remote.broker_url` is malformed."
        raise ThreadlineError("bad_setting", message, "Write redis://HOST:PORT/0.") from None
    storage = PriorityRedisStorage(name, connection_pool=pool, clean_name=False, blocking=False)
    storage.queue_size()  # Raises when the server is away.
    return storage
