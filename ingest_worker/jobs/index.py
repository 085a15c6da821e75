"""The tasks that keep the index and the vectors level with the store."""

import logging
import threading
from collections import Counter
from collections.abc import Callable

from ingest_worker.archive.connection import Archive
from ingest_worker.index import recovery
from ingest_worker.index.vectors import Embedder
from ingest_worker.index.writer import Indexer
from ingest_worker.jobs.app import Consumer, current, task
from ingest_worker.jobs.broker import Queue
from ingest_worker.jobs.table import NO_RUN, NewJob
from threadline.config.data_dir import DataDir
from threadline.errors import ThreadlineError, explain

log = logging.getLogger(__name__)

# While sources are being read, results appear this often at first.
_COMMIT_SECONDS = 3.0
# Running the indexer for each small source would cost more than its events do.
_GATHER_SECONDS = 0.05
_UPDATE = NewJob("update_index", key="index", priority=1)
_EMBED = NewJob("embed_some", key="vectors", priority=-1)


@task(Queue.CONTROL)
def update_index(job_id: int) -> None:
    """Index what has been stored. A run reports a fault itself, as it indexes at its end."""
    consumer = current.get()
    consumer.run(job_id, _UPDATE.task, lambda job: consumer.owner.indexing.update())


@task(Queue.CONTROL)
def embed_some(job_id: int) -> None:
    """Make a few vectors, and queue the next job while there are more to make."""
    consumer = current.get()
    consumer.run(job_id, _EMBED.task, lambda job: consumer.owner.indexing.embed())


class Indexing:
    """Holds the writers of the index and the vectors, and tells what has become searchable."""

    def __init__(
        self,
        data: DataDir,
        archive: Archive,
        consumer: Consumer,
        stopping: threading.Event,
        is_reading: Callable[[], bool],
    ) -> None:
        self._data = data
        self._consumer = consumer
        self._stopping = stopping
        self._is_reading = is_reading
        self.indexer = Indexer(data, archive, stopping)
        self.embedder = Embedder(data)
        self.embedding_error: ThreadlineError | None = None
        self.listeners: list[Callable[[Counter[str]], None]] = []
        """Each hears which sessions have just become searchable, with their new events' count."""
        self._unindexed: Counter[str] = Counter()
        self._waiting: set[NewJob] = set()
        self._lock = threading.Lock()
        self._indexing = threading.Lock()

    @property
    def is_embedding(self) -> bool:
        return self._consumer.table.has_key("vectors")

    def note_change(self, session_id: str, new_events: int) -> None:
        with self._lock:
            self._unindexed[session_id] += new_events
        self._add_once(_UPDATE)

    def want_vectors(self) -> None:
        self.embedding_error = None
        self._add_once(_EMBED)

    def update(self) -> None:
        self._waiting.discard(_UPDATE)
        self.catch_up(_COMMIT_SECONDS if self._is_reading() else 0)
        if self._is_reading():
            self._stopping.wait(_GATHER_SECONDS)

    def embed(self) -> None:
        self._waiting.discard(_EMBED)
        try:
            if self._is_reading():  # Vectors give way to a backlog of reads.
                self._stopping.wait(0.5)
                self._add_once(_EMBED)
            elif self.embedder.step():
                self._add_once(_EMBED)
        except Exception as error:
            self.embedding_error = explain(error)
            log.warning("Making vectors failed: %s", self.embedding_error)

    def catch_up(self, commit_after: float = 0, check: bool = False) -> None:
        # One at a time, or a commit could include changes that another call holds, and nobody
        # would hear of them.
        with self._indexing:
            with self._lock:
                changes, self._unindexed = self._unindexed, Counter()
            if not self._write(commit_after, check):
                with self._lock:
                    self._unindexed.update(changes)
            elif changes:
                for listener in list(self.listeners):
                    listener(changes)

    def _add_once(self, job: NewJob) -> None:
        with self._lock:
            if job in self._waiting:
                return
            self._waiting.add(job)
        self._consumer.add(NO_RUN, [job])

    def _write(self, commit_after: float, check: bool) -> bool:
        if check:
            recovery.discard_if_damaged(self._data)
        try:
            return self.indexer.catch_up(commit_after, check)
        except (OSError, ValueError):
            is_discarded = recovery.discard_if_damaged(self._data, whole=True)
            if not (is_discarded or recovery.remove_unfinished_commit(self._data)):
                raise
        return self.indexer.catch_up(commit_after, check)
