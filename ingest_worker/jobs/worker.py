"""Turns requests into Huey jobs, and sees each through until its result is searchable."""

import json
import logging
import os
import shutil
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from itertools import count
from pathlib import Path
from sqlite3 import Connection, OperationalError
from typing import Any

from ingest_worker.archive import compaction, forget, hosts, upgrades
from ingest_worker.archive import repair as archive_repair
from ingest_worker.archive.connection import Archive
from ingest_worker.archive.session_summary import settle
from ingest_worker.discovery import catalog
from ingest_worker.discovery.catalog import Wanted
from ingest_worker.imports.importer import Import
from ingest_worker.index import recovery
from ingest_worker.index.vectors import Embedder
from ingest_worker.index.writer import Indexer
from ingest_worker.jobs.local_queue import LocalQueue
from ingest_worker.jobs.queues import Run, Stopping
from ingest_worker.jobs.read_queue import SourceReader
from ingest_worker.providers import names as provider_names
from threadline import agents
from threadline.config import settings, settings_guard
from threadline.config.data_dir import DataDir
from threadline.errors import ThreadlineError, explain
from threadline.locations import IMPORTS
from threadline.store.database import snapshot
from threadline.system.memory import return_large_blocks

log = logging.getLogger(__name__)

_MOST_PARSERS = 4
# While sources are being read, results appear this often at first.
_COMMIT_SECONDS = 3.0
# A pass of the indexer for each small source would cost more than its events do.
_GATHER_SECONDS = 0.05
_TURN_SECONDS = 0.5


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


@dataclass
class Embedding:
    wanted: int = 0
    """The requests for vectors since the last time that they were level."""
    error: ThreadlineError | None = None


class Worker:
    """The caller holds the data directory's writer lock."""

    def __init__(self, data: DataDir) -> None:
        return_large_blocks()
        self.data = data
        parsers = settings.load(data.settings).parsers or min(os.cpu_count() or 1, _MOST_PARSERS)
        self.archive = Archive(data.history)
        self.stopping = threading.Event()
        self.indexer = Indexer(data, self.archive, self.stopping)
        self.listeners: list[Callable[[Counter[str]], None]] = []
        """Each hears which sessions have just become searchable, with their numbers
        of new events.
        """
        self.on_survey: Callable[[str, list[Wanted]], None] = lambda provider, found: None
        for stale in data.path.glob(f"{data.queue.name}*"):
            stale.unlink()
        shutil.rmtree(data.staging, ignore_errors=True)
        recovery.remove_unfinished_commit(data)
        # Separate queues, so that a backlog of reads, or an import waiting for it, holds up no
        # indexing or forget.
        self._imports = LocalQueue(data.queue, "imports", threads=1)
        self._control = LocalQueue(data.queue, "control", threads=4)
        # The extra threads keep the parsers working while a source's end is stored.
        self._reads = LocalQueue(data.queue, "reads", threads=parsers * 3 // 2)
        self._vectors = LocalQueue(data.queue, "vectors", threads=1)
        self._vectors.register(self.embed_some)
        self.embedder = Embedder(data)
        self.embedding = Embedding()
        self._control.register(self.scan_provider, self.reparse_provider, self.rebuild_index)
        self._control.register(self.erase_forgotten, self.update_index, self.finish_run)
        self._control.register(self.repair, self.rederive, self.compact)
        self._imports.register(self.import_path, self.import_remembered)
        self.reader = SourceReader(self.archive, self._reads, parsers, self.stopping, self._changed)
        self._runs: dict[int, Run] = {}
        self._numbers = count()
        self._unindexed: Counter[str] = Counter()
        self._index_jobs = 0
        self._lock = threading.Lock()
        self._indexing = threading.Lock()
        self._surveying = threading.Lock()
        self._survey_locks = {name: threading.Lock() for name in provider_names()}
        self._brought_up_to_date: set[str] = set()
        self._folders_seen: dict[str, list[str]] = {}
        """The known folders, as each provider that asks for them last saw them."""

    @property
    def busy(self) -> bool:
        return bool(self._runs)

    def start(self) -> list[Run]:
        """Start the consumers, and take up what a killed worker left."""
        # First, so that `stop` can follow whatever fails below.
        self._control.start()
        self._reads.start()
        self._imports.start()
        self._vectors.start()
        with self.archive.transaction() as db:
            hosts.settle_in(db, self.data, settings.load(self.data.settings).remote)
            upgrades.finish(db)
            forget.erase(db)
            query = "DELETE FROM problems WHERE provider NOT IN (SELECT value FROM json_each(?))"
            db.execute(
                query, (json.dumps([*provider_names(), IMPORTS]),)
            )  # Those of a plugin that was removed.
            settle(
                db, [row[0] for row in db.execute("SELECT id FROM sessions WHERE stale").fetchall()]
            )
            requests = db.execute("SELECT * FROM requests").fetchall()
        return [
            self.launch(Request(row["kind"]), json.loads(row["arguments"]), row["id"])
            for row in requests
        ]

    def stop(self) -> None:
        self.stopping.set()
        self._vectors.stop()
        self._imports.stop()
        self._reads.stop()
        self._control.stop()
        self.reader.close()
        try:
            self.indexer.close()
        finally:
            self.archive.close()

    def submit(self, kind: Request, arguments: Sequence[str] = ()) -> Run:
        with self.archive.transaction() as db:
            request = record(db, kind, arguments)
        return self.launch(kind, arguments, request)

    def launch(
        self, kind: Request, arguments: Sequence[str] = (), request: int | None = None
    ) -> Run:
        """Queue a request's jobs. One that is not recorded ends with this process.

        `arguments` are the providers; for an import its path and its provider; and for a rederive
        the sources.
        """
        jobs: list[tuple[Any, ...]]
        if kind in (Request.SCAN, Request.REPARSE):
            job = self.scan_provider if kind == Request.SCAN else self.reparse_provider
            jobs = [
                (job, name) for name in arguments or provider_names() if name in provider_names()
            ]
            if kind == Request.SCAN and (
                not arguments or {IMPORTS, *agents.import_only()}.intersection(arguments)
            ):
                jobs.append((self.import_remembered,))
        elif kind == Request.IMPORT:
            jobs = [(self.import_path, *arguments)]
        elif kind == Request.REDERIVE:
            jobs = [(self.rederive, *arguments)]
        elif kind in (Request.FORGET, Request.PURGE):
            jobs = [(self.erase_forgotten, kind == Request.PURGE)]
        else:
            whole = {
                Request.REINDEX: self.rebuild_index,
                Request.REPAIR: self.repair,
                Request.COMPACT: self.compact,
            }
            jobs = [(whole[kind],)]
        with self._new_run(request) as run:
            for job, *values in jobs:
                run.expect()
                queue = (
                    self._imports
                    if job in (self.import_path, self.import_remembered)
                    else self._control
                )
                queue.put(job, run.number, *values)
        return run

    def rescan(self, names: Sequence[str] = ()) -> Run:
        return self.launch(Request.SCAN, names)

    def flush(self) -> Run:
        """It ends once all that is stored is searchable."""
        with self._new_run(None) as run:
            return run

    def roots(self) -> list[tuple[str, Path]]:
        with snapshot(self.archive.path) as db:
            return [
                (name, root) for name in provider_names() for root in catalog.known_roots(db, name)
            ]

    def read(self, sources: list[Wanted]) -> None:
        """Read sources that are known to have changed, without listing their roots."""
        exclude = settings_guard.load(self.data).exclude
        with self._new_run(None) as run:
            self.reader.want(sources, run, exclude)

    def scan_provider(self, number: int, provider: str) -> None:
        with self._job(number) as run, self._survey_locks[provider]:
            chosen = settings_guard.load(self.data)

            @cache
            def known_folders() -> list[str]:
                run.folder_readers.add(provider)
                self._folders_seen[provider] = catalog.known_folders(self.archive)
                return self._folders_seen[provider]

            with self._turn_to_survey():
                wanted, found = catalog.survey(self.archive, provider, chosen, known_folders)
            self.reader.want(wanted, run, chosen.exclude)
            self.on_survey(provider, found)
            if provider not in self._brought_up_to_date:
                self._brought_up_to_date.add(provider)
                self._derive_outdated_again(provider, run, {one.id for one in wanted})

    def import_path(self, number: int, path: str, provider: str) -> None:
        with self._job(number) as run:
            run.outcome = self._new_import(run)
            run.outcome.take_in(Path(path), provider, skip_unchanged=False)

    def import_remembered(self, number: int) -> None:
        with self._job(number) as run:
            self._new_import(run).take_in_remembered()

    def reparse_provider(self, number: int, provider: str) -> None:
        with self._job(number) as run:
            with self.archive.transaction() as db:
                sources = catalog.archived_sources(db, provider)
            self.reader.want(sources, run, settings_guard.load(self.data).exclude, replay=True)

    def rebuild_index(self, number: int) -> None:
        with self._job(number) as run:
            run.stage = "indexing"
            self.indexer.rebuild()

    def repair(self, number: int) -> None:
        """Its outcome is the repairs, and the run that derives events again."""
        with self._job(number) as run:
            check, repairs = archive_repair.examine(self.data, self.archive)
            run.outcome = repairs, None
            if not repairs:
                return
            with self.archive.transaction() as db:
                sources = list(
                    map(str, archive_repair.mend(db, check, {one.kind for one in repairs}))
                )
                request = record(db, Request.REDERIVE, sources)
            if any(one.path == self.data.index.name for one in repairs):
                recovery.discard(self.data)
            run.outcome = repairs, self.launch(Request.REDERIVE, sources, request)

    def rederive(self, number: int, *sources: str) -> None:
        with self._job(number) as run:
            with self.archive.transaction() as db:
                archived = [
                    one for name in provider_names() for one in catalog.archived_sources(db, name)
                ]
            self.reader.want(
                [one for one in archived if str(one.id) in sources], run, (), replay=True
            )

    def compact(self, number: int) -> None:
        """Its outcome is whether the log could be emptied."""
        with self._job(number) as run:
            compaction.require_room(self.data)
            with self.archive.transaction() as db:
                forget.erase(db)
            self.archive.vacuum()
            self._index()
            if compaction.is_index_wasteful(self.data):
                run.stage = "indexing"
                self.indexer.rebuild()
            run.outcome = self.archive.shrink_log(patience_ms=30_000)

    def erase_forgotten(self, number: int, purge: bool) -> None:
        with self._job(number):
            with self.archive.transaction() as db:
                forget.erase(db)
            self.embedder.drop_forgotten()
            if purge:
                self._purge()

    def want_vectors(self) -> None:
        with self._lock:
            is_idle, self.embedding.wanted = self.embedding.wanted == 0, self.embedding.wanted + 1
        if is_idle:
            self.embedding.error = None
            self._vectors.put(self.embed_some)

    def embed_some(self) -> None:
        """Each job queues the next. They give way to a backlog of reads, and end with
        the worker.
        """
        asked = self.embedding.wanted
        try:
            more = (self.reader.busy and not self.stopping.wait(0.5)) or self.embedder.step()
        except Exception as error:
            more, self.embedding.error = False, explain(error)
            log.warning("Making vectors failed: %s", self.embedding.error)
        with self._lock:
            self.embedding.wanted -= 0 if more else asked
            again = self.embedding.wanted > 0 and not self.stopping.is_set()
        if again:
            self._vectors.put(self.embed_some)

    def update_index(self) -> None:
        try:
            while True:
                with self._lock:
                    self._index_jobs = 1
                self._index(_COMMIT_SECONDS if self.reader.busy else 0)
                if self.reader.busy:
                    self.stopping.wait(_GATHER_SECONDS)
                with self._lock:
                    if self._index_jobs == 1:
                        self._index_jobs = 0
                        return
        except Exception as error:
            # The run that caused these changes indexes again as it finishes, and reports the fault.
            self._index_jobs = 0
            if not isinstance(error, Stopping):
                log.exception("Indexing failed")

    def finish_run(self, number: int) -> None:
        run = self._runs[number]
        idle = not self.reader.busy
        try:
            if self._look_in_new_folders(run):
                return
            run.stage = "indexing"
            if idle:
                self.reader.parsers.release()
            self._index(check=run.request is not None)
            if idle:
                self.indexer.finish_merges()
            if run.request is not None:
                with self.archive.transaction() as db:
                    db.execute("DELETE FROM requests WHERE id = ?", (run.request,))
                self.archive.shrink_log()
        except Stopping:
            return
        except Exception as error:
            log.exception("Finishing a request failed")
            run.error = run.error or explain(error)
        del self._runs[number]
        run.finished.set()

    def _derive_outdated_again(self, provider: str, run: Run, already_wanted: set[int]) -> None:
        with snapshot(self.archive.path) as db:
            outdated = catalog.outdated_sources(db, provider)
        self.reader.want([one for one in outdated if one.id not in already_wanted], run, ())

    def _purge(self) -> None:
        again = "Run `threadline forget --purge` again."
        try:
            self.indexer.rebuild()
            self.archive.vacuum()
        except (OSError, ValueError, OperationalError) as fault:
            error = explain(fault)
            raise ThreadlineError(
                error.kind, f"The sessions are forgotten, but not purged. {error}", again
            ) from None
        if not self.archive.shrink_log(patience_ms=30_000):
            message = (
                "The sessions are forgotten, but a reader kept the database's log from"
                " being emptied."
            )
            raise ThreadlineError("busy", message, again)

    def _new_import(self, run: Run) -> Import:
        return Import(
            self.data, self.archive, self.reader, run, settings_guard.load(self.data), self.stopping
        )

    def _look_in_new_folders(self, run: Run) -> bool:
        """The sessions just read may name folders that hold, or explain, another
        agent's history.
        """
        readers, run.folder_readers = run.folder_readers, set()
        folders = catalog.known_folders(self.archive) if readers else []
        behind = [name for name in readers if self._folders_seen[name] != folders]
        for _ in behind:
            run.expect()
        for name in behind:
            self._control.put(self.scan_provider, run.number, name)
        return bool(behind)

    @contextmanager
    def _turn_to_survey(self) -> Iterator[None]:
        """Two at once hand over the GIL at every file, and take longer.

        One on a slow disk is not waited for.
        """
        has_turn = self._surveying.acquire(timeout=_TURN_SECONDS)
        try:
            yield
        finally:
            if has_turn:
                self._surveying.release()

    @contextmanager
    def _new_run(self, request: int | None) -> Iterator[Run]:
        run = Run(
            next(self._numbers), request, lambda run: self._control.put(self.finish_run, run.number)
        )
        self._runs[run.number] = run
        # Held while its jobs are queued, so that a quick first one does not end the run.
        run.expect()
        try:
            yield run
        finally:
            run.job_ended()

    @contextmanager
    def _job(self, number: int) -> Iterator[Run]:
        run = self._runs[number]
        try:
            yield run
        except Stopping:
            return
        except Exception as error:
            log.exception("A job failed")
            run.error = run.error or explain(error)
        run.job_ended()

    def _changed(self, session_id: str, new_events: int) -> None:
        with self._lock:
            self._unindexed[session_id] += new_events
            self._index_jobs += 1
            first = self._index_jobs == 1
        if first:
            self._control.put(self.update_index)

    def _index(self, commit_after: float = 0, check: bool = False) -> None:
        # One at a time, or a commit could pass over changes that another call holds, and nobody
        # would hear.
        with self._indexing:
            with self._lock:
                changes, self._unindexed = self._unindexed, Counter()
            if not self._catch_up(commit_after, check):
                with self._lock:
                    self._unindexed.update(changes)
            elif changes:
                for listener in list(self.listeners):
                    listener(changes)

    def _catch_up(self, commit_after: float, check: bool) -> bool:
        if check:
            recovery.discard_if_damaged(self.data)
        try:
            return self.indexer.catch_up(commit_after, check)
        except (OSError, ValueError):
            is_discarded = recovery.discard_if_damaged(self.data, whole=True)
            if not (is_discarded or recovery.remove_unfinished_commit(self.data)):
                raise
        return self.indexer.catch_up(commit_after, check)


def record(db: Connection, kind: Request, arguments: Sequence[str] = ()) -> int:
    """Make a request durable, in the caller's transaction."""
    query = "INSERT INTO requests (kind, arguments) VALUES (?, ?)"
    request = db.execute(query, (kind, json.dumps(list(arguments)))).lastrowid
    assert request
    return request
