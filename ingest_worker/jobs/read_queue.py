"""The queue of sources to read: newest first, each by one job at a time, however many requests want
it.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from ingest_worker import providers
from ingest_worker.archive.connection import Archive
from ingest_worker.archive.source_writer import (
    Refused,
    SourceWriter,
    abandon_replay,
    begin_replay,
    end_replay,
)
from ingest_worker.discovery.catalog import Wanted
from ingest_worker.jobs.parser_pool import ParserPool, Receiver, parse
from ingest_worker.jobs.queues import JobQueue, Run, Stopping
from ingest_worker.provider_kit.admission import Postponed
from ingest_worker.provider_kit.batch import Batch
from ingest_worker.provider_kit.source_reader import ReadJob
from ingest_worker.provider_kit.sources import Source
from threadline.errors import ThreadlineError, explain
from threadline.store.readers import Readers

log = logging.getLogger(__name__)

# Less than this is parsed sooner than a process starts.
_WORTH_A_PROCESS = 2 << 20
# Each wait lets one more level of sub-agents be read.
# A parent that never comes must not be waited for.
_MOST_WAITS = 5


@dataclass
class _Ticket:
    wanted: Wanted
    exclude: tuple[str, ...] = ()
    replay: bool = False
    runs: list[Run] = field(default_factory=list)
    size: int = 0
    reported: int = 0
    started: bool = False
    waits: int = 0
    following: "_Ticket | None" = None
    lesser: Wanted | None = None
    """The session's next source.

    It waits, so that the best source is the one that numbers the events.
    """


class SourceReader:
    def __init__(
        self,
        archive: Archive,
        queue: JobQueue,
        parsers: int,
        stopping: threading.Event,
        on_change: Callable[[str, int], None],
    ) -> None:
        self._archive, self._queue, self._stopping, self._on_change = (
            archive,
            queue,
            stopping,
            on_change,
        )
        self._tickets: dict[int, _Ticket] = {}
        self._backlog = self._queued = 0
        self._postponed: list[Wanted] = []
        """Sub-agents that are read again once the queue is empty."""
        self._lock = threading.Lock()
        self._readers = Readers(archive.path)
        self.parsers = ParserPool(parsers)
        queue.register(self.read_source)

    @property
    def busy(self) -> bool:
        return bool(self._tickets)

    def close(self) -> None:
        self.parsers.release()
        self._readers.close()

    def want(
        self, sources: list[Wanted], run: Run, exclude: tuple[str, ...], replay: bool = False
    ) -> None:
        new = []
        with self._lock:
            for wanted in sources:
                ticket = self._tickets.get(wanted.id)
                if ticket is None:
                    ticket = self._tickets[wanted.id] = self._issue(wanted)
                    new.append(wanted)
                elif ticket.started and (
                    replay or ticket.wanted.source.stamp != wanted.source.stamp
                ):
                    ticket.following = ticket.following or self._issue(wanted)
                    ticket = ticket.following
                if not ticket.started:
                    ticket.wanted = wanted if wanted.source.files else ticket.wanted
                    # A request that only replays says nothing of what is excluded.
                    ticket.exclude = exclude if wanted.source.files else ticket.exclude
                    ticket.replay = ticket.replay or replay
                ticket.runs.append(run)
                run.expect(ticket.size - ticket.reported)
            first: dict[tuple[str, str], Wanted] = {}
            for wanted in sorted(new, key=lambda one: (one.source.rank, one.source.size)):
                session = (wanted.provider, wanted.source.native_id)
                self._tickets[wanted.id].lesser, first[session] = first.get(session), wanted
        self._enqueue(*sorted(first.values(), key=lambda one: -one.source.modified))

    def read_source(self, source_id: int) -> None:
        with self._lock:
            ticket = self._tickets[source_id]
            ticket.started = True
        try:
            with suppress(Refused):
                self._read(ticket)
        except Stopping:
            return
        except Postponed:
            with self._lock:
                ticket.waits += 1
                self._postponed.append(ticket.wanted)
        except Exception as fault:
            log.exception("Storing source %d failed", source_id)
            self._release(ticket, explain(fault))
        else:
            self._release(ticket, None)
        self._job_ended()

    def _job_ended(self) -> None:
        due: list[Wanted] = []
        with self._lock:
            self._queued -= 1
            if not self._queued:
                due, self._postponed = self._postponed, []
        self._enqueue(*due)

    @contextmanager
    def claimed(self, wanted: Wanted) -> Iterator[Callable[[Source], Receiver] | None]:
        """Holds a source that another machine parses. None while it is being read already."""
        with self._lock:
            ticket = None if wanted.id in self._tickets else self._issue(wanted)
            if ticket:
                self._tickets[wanted.id], ticket.started = ticket, True
        if not ticket:
            yield None
            return
        try:
            if not self._replay(ticket):
                raise Refused
            yield lambda source: self._receiver(ticket, self._job(ticket, source))[1]
        finally:
            self._release(ticket, None)

    def _release(self, ticket: _Ticket, error: ThreadlineError | None) -> None:
        source_id = ticket.wanted.id
        self._advance(ticket, ticket.size)
        with self._lock:
            del self._tickets[source_id]
            if ticket.following:
                self._tickets[source_id] = ticket.following
        if ticket.following:
            self._enqueue(ticket.following.wanted)
        if ticket.lesser:
            self._enqueue(ticket.lesser)
        for run in ticket.runs:
            run.error = run.error or error
            run.job_ended()

    def _issue(self, wanted: Wanted) -> _Ticket:
        self._backlog += wanted.new_bytes
        return _Ticket(wanted, size=wanted.new_bytes)

    def _enqueue(self, *sources: Wanted) -> None:
        with self._lock:
            self._queued += len(sources)
        for wanted in sources:
            self._queue.put(self.read_source, wanted.id, priority=wanted.source.modified)

    def _advance(self, ticket: _Ticket, size: int) -> None:
        with self._lock:
            size = min(size, ticket.size - ticket.reported)
            ticket.reported += size
            self._backlog -= size
            for run in ticket.runs:
                run.advance(size)

    def _read(self, ticket: _Ticket) -> None:
        if self._replay(ticket) and ticket.wanted.source.files and not ticket.wanted.host:
            self._run(ticket)

    def _replay(self, ticket: _Ticket) -> bool:
        """Derive again what another version of the parser made.

        False when the source has been forgotten.
        """
        source_id, version = ticket.wanted.id, providers.version_of(ticket.wanted.provider)
        # Without the writer's lock, so that a parser does not wait for another's batch to be
        # stored.
        with self._readers.snapshot() as db:
            row = db.execute(
                "SELECT read, parser_version FROM sources WHERE id = ?", (source_id,)
            ).fetchone()
        if not (row and row["read"] and (ticket.replay or row["parser_version"] != version)):
            return row is not None
        with self._archive.transaction() as db:
            passes = begin_replay(db, source_id)
        if not passes:
            return False
        is_whole = all(self._run(ticket, replay=one) for one in passes)
        with self._archive.transaction() as db:
            if is_whole:
                end_replay(db, source_id, version, row["read"])
            # An original that cannot be read must not keep the agent's file from being archived.
            else:
                abandon_replay(db, source_id)
        return True

    def _run(self, ticket: _Ticket, replay: int | None = None) -> bool:
        job = self._job(ticket, ticket.wanted.source, replay)
        writer, receive = self._receiver(ticket, job)
        (self.parsers.parse if self._backlog >= _WORTH_A_PROCESS else parse)(job, receive)
        return not writer.failed

    def _job(self, ticket: _Ticket, source: Source, replay: int | None = None) -> ReadJob:
        wanted, exclude = ticket.wanted, ticket.exclude if replay is None else ()
        job = ReadJob(
            wanted.provider,
            wanted.root,
            wanted.id,
            source,
            str(self._archive.path),
            exclude,
            replay,
        )
        job.may_wait = ticket.waits < _MOST_WAITS
        return job

    def _receiver(self, ticket: _Ticket, job: ReadJob) -> tuple[SourceWriter, Receiver]:
        version, wanted = providers.version_of(job.provider), ticket.wanted
        writer = SourceWriter(
            self._archive, job, version, wanted.alias, wanted.host, self._on_change
        )

        def receive(batch: Batch) -> None:
            if self._stopping.is_set():
                raise Stopping
            if batch.postponed:
                raise Postponed
            writer.commit(batch)
            self._advance(ticket, batch.source_bytes)

        return writer, receive
