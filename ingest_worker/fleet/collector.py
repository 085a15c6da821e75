"""Brings the archive level with this machine: lists its roots, queues what the archive lacks, and
makes sure.
"""

import logging
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path

from ingest_worker import providers
from ingest_worker.discovery.catalog import Wanted
from ingest_worker.fleet import roots, wire
from ingest_worker.fleet.courier import THREADS, Courier, not_sent
from ingest_worker.fleet.keeper import Keeper
from ingest_worker.jobs.queues import Stopping
from ingest_worker.provider_kit.admission import Postponed
from threadline.config import delivery_status, settings, settings_guard
from threadline.errors import ThreadlineError
from threadline.rpc.channels import Unreachable
from threadline.system.logs import fields
from threadline.v1 import fleet_pb2 as pb

log = logging.getLogger(__name__)

_PAGE = 500
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 1.0, 60.0
# The sessions that arrive can name folders which hold another agent's history, and those yet more.
# Each sweep also lets one more level of sub-agents follow their parents.
_MOST_SWEEPS = 5
Lacking = dict[tuple[str, str], int]
"""The bytes to read, by provider and native id."""


@dataclass
class Round:
    providers: set[str] = field(default_factory=set)
    finished: threading.Event = field(default_factory=threading.Event)
    error: ThreadlineError | None = None
    done_bytes: int = 0
    total_bytes: int = 0
    broker_failed: bool = False


class Collector:
    def __init__(self, courier: Courier, on_sent: Callable[[], None]) -> None:
        self._courier, self._on_sent = courier, on_sent
        self.data, self.stopping = courier.data, courier.stopping
        self.on_survey: Callable[[str, list[Wanted]], None] = lambda provider, found: None
        self._keeper = Keeper(courier)
        self._next: Round | None = None
        self._current: Round | None = None
        self._failed: set[str] = set()
        self._wake = threading.Condition()
        self._thread = threading.Thread(target=self._work, name="collector", daemon=True)

    @property
    def busy(self) -> bool:
        return bool(self._next or self._current)

    @property
    def is_behind(self) -> bool:
        return bool(self._failed)

    def start(self) -> None:
        self._thread.start()

    def join(self) -> None:
        with self._wake:
            self._wake.notify()
        if self._thread.is_alive():
            self._thread.join()
        self._keeper.close()

    def roots(self) -> list[tuple[str, Path]]:
        return roots.of(self.data, settings.load(self.data.settings))

    def rescan(self, names: Iterable[str] = ()) -> Round:
        """Requests that arrive during a round share the next one."""
        with self._wake:
            self._next = self._next or Round()
            self._next.providers.update(
                name for name in list(names) or providers.names() if name in providers.names()
            )
            self._wake.notify()
            return self._next

    def read(self, sources: list[Wanted]) -> None:
        self.rescan({one.provider for one in sources})

    def _work(self) -> None:
        delay = _FIRST_RETRY_SECONDS
        while not self.stopping.is_set():
            with self._wake:
                self._wake.wait_for(
                    lambda: self._next or self.stopping.is_set(), delay if self._failed else None
                )
                current = self._current = self._next or Round()
                self._next = None
            current.providers |= self._failed
            try:
                self._level(current)
                self._failed, delay = set(), _FIRST_RETRY_SECONDS
            except Exception as fault:
                current.error, self._failed = self._keeper.explain(fault), current.providers
                delay = min(2 * delay, _LAST_RETRY_SECONDS)
                if not self.stopping.is_set():
                    about = fields(outcome=current.error.kind, retry_seconds=delay)
                    log.warning(
                        "The scan failed", extra=about, exc_info=current.error.kind == "internal"
                    )
                    current.error = self._keep_unsent(current.error, current.providers)
            if not self.stopping.is_set():
                delivery_status.record(self.data, current.error)
            self._current = None
            current.finished.set()

    def _keep_unsent(self, error: ThreadlineError, names: set[str]) -> ThreadlineError:
        """Returns the error, with what became of the history that was not sent."""
        try:
            self._keeper.keep(names)
            fate = "What is unsent is kept on this machine until the archive takes it."
        except Exception as fault:
            fate = (
                "What is unsent could not be kept on this machine either:"
                f" {self._keeper.explain(fault)}"
            )
        for name in names:
            self.on_survey(
                name, []
            )  # The watcher must go on, for a new session to be kept at once.
        return ThreadlineError(error.kind, error.message, f"{error.fix} {fate}")

    def _level(self, current: Round) -> None:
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
        if lacking := self._survey(current.providers):
            current.total_bytes = sum(lacking.values())
            self._share_out(lacking, current)
            refusal = self._sweep(current) or refusal
            self._courier.archive.Finish(pb.FinishRequest(host=self._courier.host, quiet=True))
            log.info("sent", extra=fields(sessions=len(lacking), bytes=current.total_bytes))
            self._on_sent()
        if refusal:
            raise refusal

    def _sweep(self, current: Round) -> ThreadlineError | None:
        """Jobs get lost with a parser or with Redis.

        What the archive still lacks is sent from here, once.
        """
        tried: set[tuple[str, str]] = set()
        refusals: list[ThreadlineError] = []

        def send(key: tuple[str, str], may_wait: bool) -> None:
            try:
                if found := self._courier.found[key[0]].get(key[1]):
                    self._courier.send(key[0], found, may_wait)
            except Postponed:
                return
            except Unreachable:
                raise
            except (
                ThreadlineError
            ) as error:  # A session that the archive refuses must not hold back the others.
                refusals.append(not_sent(*key, error))
            tried.add(key)

        for sweeps_left in reversed(range(_MOST_SWEEPS)):
            if not (
                left := {
                    key: size
                    for key, size in self._survey(current.providers).items()
                    if key not in tried
                }
            ):
                break
            current.done_bytes = max(current.total_bytes - sum(left.values()), 0)
            with ThreadPoolExecutor(THREADS) as pool:
                for size, _ in zip(
                    left.values(), pool.map(send, left, repeat(sweeps_left > 0)), strict=True
                ):
                    current.done_bytes = min(current.done_bytes + size, current.total_bytes)
        return next(iter(refusals), None)

    def _share_out(self, lacking: Lacking, current: Round) -> None:
        courier, queue = self._courier, self._courier.queue
        try:
            queue.clear()
            for provider, native_id in lacking:
                if found := courier.found[provider].get(native_id):
                    newest = max(source.modified for _, source in found.sources)
                    queue.put(
                        courier.send_session, provider, native_id, found.stamp, priority=newest
                    )
            while (waiting := queue.waiting()) and not self.stopping.wait(0.02):
                current.done_bytes = (
                    current.total_bytes * max(len(lacking) - waiting, 0) // len(lacking)
                )
        except Exception as fault:
            current.broker_failed = True
            log.warning(
                "The queue failed, so this worker goes on alone",
                extra=fields(error=type(fault).__name__),
            )

    def _survey(self, names: set[str]) -> Lacking:
        lacking: Lacking = {}
        for provider in sorted(names):
            pages = list(self._pages(provider))
            listed = self._courier.found[provider]
            self.on_survey(provider, [])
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
