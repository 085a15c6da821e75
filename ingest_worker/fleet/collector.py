"""Brings a remote archive level with this machine: lists its roots, and queues what it lacks."""

import logging
import sqlite3
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ingest_worker import providers
from ingest_worker.discovery.catalog import Wanted
from ingest_worker.fleet import roots, wire
from ingest_worker.fleet.courier import Courier, Found
from ingest_worker.fleet.keeper import Keeper
from ingest_worker.jobs.app import control_task, huey
from ingest_worker.jobs.app import current as current_consumer
from ingest_worker.jobs.broker import Queue
from ingest_worker.jobs.read import READ, Order, read_jobs
from ingest_worker.jobs.table import NO_RUN, Job, NewJob
from ingest_worker.stopping import Stopping
from threadline.config import delivery_status, settings, settings_guard
from threadline.errors import ThreadlineError
from threadline.system.logs import fields
from threadline.v1 import fleet_pb2 as pb

log = logging.getLogger(__name__)

_PAGE = 500
_LAST_RETRY_SECONDS = 60
# The sessions that arrive can name folders which hold another agent's history, and those yet more.
_MOST_SWEEPS = 6
Lacking = dict[tuple[str, str], int]
"""The bytes to read, by provider and native id."""


@dataclass
class Round:
    providers: set[str] = field(default_factory=set)
    finished: threading.Event = field(default_factory=threading.Event)
    error: ThreadlineError | None = None
    done_bytes: int = 0
    total_bytes: int = 0


@control_task
def send_round(collector: "Collector", job: Job) -> None:
    collector.send_round(job.id)


@huey.task(queue=Queue.CONTROL)  # type: ignore[untyped-decorator]
def retry_round(failures: int) -> None:
    """Try again after a failed round, unless there has been another since."""
    collector = current_consumer.get().owner
    if isinstance(collector, Collector) and collector.failures == failures:
        collector.add_round(())


class Collector:
    def __init__(self, courier: Courier, on_sent: Callable[[], None]) -> None:
        self.sink = self._courier = courier
        self._consumer = courier.consumer
        self._on_sent = on_sent
        self.data, self.stopping = courier.data, courier.stopping
        self.on_listing: Callable[[str, list[Wanted]], None] = lambda provider, found: None
        self.failures = 0
        """How many rounds in a row have failed."""
        self._keeper = Keeper(courier)
        self._next: Round | None = None
        self._current: Round | None = None
        self._failed: set[str] = set()
        self._lock = threading.Lock()

    @property
    def busy(self) -> bool:
        return bool(self._next or self._current)

    @property
    def is_behind(self) -> bool:
        return bool(self._failed)

    def close(self) -> None:
        self._keeper.close()
        self._consumer.table.close()

    def roots(self) -> list[tuple[str, Path]]:
        return roots.of(self.data, settings.load(self.data.settings))

    def rescan(self, names: Iterable[str] = ()) -> Round:
        known = providers.names()
        return self.add_round(name for name in list(names) or known if name in known)

    def read(self, sources: list[Wanted]) -> None:
        self.rescan({one.provider for one in sources})

    def add_round(self, names: Iterable[str]) -> Round:
        """Queue a round. Requests that arrive during one share the next."""
        with self._lock:
            if not self._next:
                self._next = Round()
                self._consumer.add(NO_RUN, [NewJob(send_round.name, key="round")])
            self._next.providers.update(names)
            return self._next

    def send_round(self, run: int) -> None:
        with self._lock:
            current = self._current = self._next or Round()
            self._next = None
        current.providers |= self._failed
        try:
            self._level(current, run)
            self._failed, self.failures = set(), 0
        except Exception as fault:
            current.error = self._keeper.explain(fault)
            self._failed = current.providers
            self.failures += 1
            if not self.stopping.is_set():
                delay = min(2**self.failures, _LAST_RETRY_SECONDS)
                about = fields(outcome=current.error.kind, retry_seconds=delay)
                log.warning(
                    "The scan failed", extra=about, exc_info=current.error.kind == "internal"
                )
                current.error = self._keep_unsent(current.error, current.providers)
                retry_round.schedule((self.failures,), delay=delay)
        if not self.stopping.is_set():
            delivery_status.record(self.data, current.error)
        self._current = None
        current.finished.set()

    def _keep_unsent(self, error: ThreadlineError, names: set[str]) -> ThreadlineError:
        """Copy what was not sent to the outbox.

        Returns the error, with what became of the history that was not sent.
        """
        try:
            self._keeper.keep(names)
            fate = "What is unsent is kept on this machine until the archive takes it."
        except Exception as fault:
            fate = (
                "What is unsent could not be kept on this machine either:"
                f" {self._keeper.explain(fault)}"
            )
        for name in names:
            self.on_listing(
                name, []
            )  # The watcher must go on, for a new session to be kept at once.
        return ThreadlineError(error.kind, error.message, f"{error.fix} {fate}")

    def _level(self, current: Round, run: int) -> None:
        if self.stopping.is_set():
            raise Stopping
        refusal = None
        if self._keeper.holds_anything():
            # An archive that does not answer can take long to fail.
            # The copies must also end as the files stand now.
            with suppress(
                OSError, sqlite3.OperationalError
            ):  # On a full disk, sending is what makes room.
                self._keeper.keep(current.providers)
            refusal = self._keeper.deliver()
            self._on_sent()
        if lacking := self._lacking(current.providers):
            current.total_bytes = sum(lacking.values())
            refusal = self._send(lacking, current, run) or refusal
            self._courier.archive.Finish(pb.FinishRequest(host=self._courier.host, quiet=True))
            log.info("sent", extra=fields(sessions=len(lacking), bytes=current.total_bytes))
            self._on_sent()
        if refusal:
            raise refusal

    def _send(self, lacking: Lacking, current: Round, run: int) -> ThreadlineError | None:
        """Queue what the archive lacks, and ask again until nothing is left to try.

        Returns the first refusal of a second try. One session's holds back no other.
        """
        tries: Counter[tuple[str, str]] = Counter()
        refusals: list[ThreadlineError] = []
        for sweep in range(_MOST_SWEEPS):
            if sweep:
                lacking = self._lacking(current.providers)
            left = {session: size for session, size in lacking.items() if tries[session] < 2}
            if not left:
                break
            tries.update(left.keys())
            failures = self._read(left, current, run)
            if sweep:
                refusals += failures
        return next(iter(refusals), None)

    def _read(self, lacking: Lacking, current: Round, run: int) -> list[ThreadlineError]:
        """Queue a read of each of these sessions' sources, and wait for them. Returns failures."""
        orders = [
            Order(Wanted(0, provider, root, source, 0))
            for provider, native_id in lacking
            for root, source in self._courier.found[provider].get(native_id, Found([])).sources
        ]
        jobs = read_jobs(orders, lambda wanted: f"{wanted.provider}:{wanted.source.native_id}")
        table, size = self._consumer.table, sum(lacking.values())
        failures: list[ThreadlineError] = []
        if not self._consumer.broker.is_connected:
            self._consumer.broker.reconnect()
        self._consumer.add(run, jobs)
        while True:
            waiting = table.count(run, READ)
            failures += table.take_failures(run)
            if not waiting:
                return failures
            if any(failure.kind == "unreachable" for failure in failures):
                table.cancel(run)  # Each of the rest could take long to fail.
                return failures
            if self.stopping.wait(0.02):
                raise Stopping
            done = current.total_bytes - size * waiting // len(jobs)
            current.done_bytes = max(current.done_bytes, done)

    def _lacking(self, names: set[str]) -> Lacking:
        lacking: Lacking = {}
        for provider in sorted(names):
            pages = list(self._pages(provider))
            listed = self._courier.found[provider]
            self.on_listing(provider, [])
            for reply in self._courier.archive.Survey(iter(pages)):
                lacking |= {(provider, native_id): size for native_id, size in reply.wanted.items()}
            self._keeper.record_sent(
                provider, [one for name, one in listed.items() if (provider, name) not in lacking]
            )
        return lacking

    def _pages(self, provider: str) -> Iterator[pb.SurveyRequest]:
        for listing, sources in self._courier.list_roots(provider, self._keeper.ask_for_folders):
            problems = [
                pb.ReadProblem(path=one.path, reason=one.reason, kind=one.kind)
                for one in listing.problems
            ]
            for start in range(
                0, max(len(sources), len(problems), len(listing.unlisted), 1), _PAGE
            ):
                page = slice(start, start + _PAGE)
                root = pb.ListedRoot(
                    path=str(listing.root), present=listing.present, problems=problems[page]
                )
                root.sources.extend(map(wire.listed, sources[page]))
                root.unlisted.extend(listing.unlisted[page])
                yield pb.SurveyRequest(root=root)
        exclude = settings_guard.load(self.data).exclude
        yield pb.SurveyRequest(
            host=self._courier.host, provider=provider, exclude=exclude, last=True
        )
