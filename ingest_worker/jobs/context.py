"""What the archive's tasks work with."""

import os
import threading
from collections.abc import Callable
from itertools import count

import msgspec
from huey.api import TaskWrapper

from ingest_worker.archive.connection import Archive
from ingest_worker.discovery.catalog import Wanted
from ingest_worker.jobs.app import Consumer
from ingest_worker.jobs.index import Indexing
from ingest_worker.jobs.read import ArchiveSink
from ingest_worker.jobs.requests import Run
from ingest_worker.jobs.table import Job, NewJob
from threadline.config import settings
from threadline.config.data_dir import DataDir

_MOST_PARSERS = 4


class Context:
    """The open archive, its index, its queues and the runs in progress."""

    def __init__(self, data: DataDir) -> None:
        self.data = data
        self.parsers = settings.load(data.settings).parsers or min(
            os.cpu_count() or 1, _MOST_PARSERS
        )
        self.archive = Archive(data.history)
        self.stopping = threading.Event()
        self.runs: dict[int, Run] = {}
        self.consumer = Consumer(data, self, self.stopping)
        self.indexing = Indexing(
            data, self.archive, self.consumer, self.stopping, lambda: self.sink.busy
        )
        self.sink: ArchiveSink = ArchiveSink(
            self.archive,
            self.consumer,
            self.runs,
            self.parsers,
            self.stopping,
            self.indexing.note_change,
        )
        self.on_listing: Callable[[str, list[Wanted]], None] = lambda provider, found: None
        self.listing_turn = threading.Lock()
        self.brought_up_to_date: set[str] = set()
        self.folders_seen: dict[str, list[str]] = {}
        """The known folders, as each provider that asks for them last saw them."""
        self._numbers = count(1)

    def new_run(self, request: int | None) -> Run:
        run = Run(next(self._numbers), request)
        self.runs[run.number] = run
        return run


def new_job(
    task: TaskWrapper, *arguments: str, key: str | None = None, priority: int = 0
) -> NewJob:
    return NewJob(task.name, msgspec.msgpack.encode(arguments), key, priority)


def arguments_of(job: Job) -> list[str]:
    return msgspec.msgpack.decode(job.arguments, type=list[str])
