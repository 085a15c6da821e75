"""Runs syncs as the worker's jobs: when asked, and every minute for the remembered folders."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ingest_worker.jobs import upkeep
from ingest_worker.jobs.app import control_task
from ingest_worker.jobs.context import Context, new_job
from ingest_worker.jobs.requests import Run
from ingest_worker.jobs.table import Job
from ingest_worker.stopping import Stopping, stopped
from threadline.config import sync_folders
from threadline.config.data_dir import DataDir
from threadline.config.sync_folders import SyncFolder
from threadline.errors import ThreadlineError, explain, usage
from threadline.locations import IMPORTS
from threadline.store.database import snapshot
from threadline.system.clock import now
from threadline.v1.ingest_pb2 import SyncRequest, SyncResult

if TYPE_CHECKING:
    from ingest_worker.sync.exchange import Exchange

log = logging.getLogger(__name__)

_EVERY_MS = 60_000
_TICK_SECONDS, _WAIT_SECONDS = 5, 0.1
ON_OTHERS = "the other machines that sync here, until you do the same on each"


class Syncing:
    def __init__(self, context: Context) -> None:
        self._context, self._data = context, context.data
        self._exchanges: dict[tuple[str, str], Exchange] = {}
        self._lock = threading.RLock()
        self._latest: dict[str, Run] = {}
        self._asked_for: list[str] = []
        self._timer = threading.Thread(target=self._keep_time, name="sync", daemon=True)

    def start(self) -> None:
        self._timer.start()

    def join(self) -> None:
        if self._timer.is_alive():
            self._timer.join()

    @contextmanager
    def asked_for(self, path: str) -> Iterator[None]:
        """Keep a folder from falling due, since a person's own sync is about to start."""
        self._asked_for.append(path)
        try:
            yield
        finally:
            self._asked_for.remove(path)

    def launch(self, request: SyncRequest, is_asked: bool = True) -> Run:
        """Queue a sync. It is not recorded, since it holds the passphrase: the next one goes on."""
        with self._lock:
            run = self._latest[request.path] = self._context.new_run(None)
            run.work = lambda: self._sync(request, run, is_asked)
            # It takes turns with a scrub, so that it never sends a value that is half removed.
            return upkeep.queue_run(self._context, run, [new_job(sync_folder, key="scrub")])

    def launch_remembered(self, only_due: bool) -> list[Run]:
        """Sync the remembered folders. With `only_due`, a sync under way is given instead."""
        runs = []
        with self._lock:
            for folder in sync_folders.load(self._data):
                latest = self._latest.get(folder.path)
                if only_due and folder.path in self._asked_for:
                    continue
                if only_due and latest and not latest.finished.is_set():
                    runs.append(latest)
                elif folder.remembered and not (only_due and _is_fresh(folder)):
                    request = SyncRequest(
                        path=folder.path, passphrase=folder.key, unencrypted=folder.unencrypted
                    )
                    runs.append(self.launch(request, is_asked=False))
        return runs

    def sync_remembered(self) -> list[SyncFolder]:
        """Sync the remembered folders, and return all known ones. A fault is noted in each."""
        for run in self.launch_remembered(only_due=False):
            while not run.finished.wait(_WAIT_SECONDS):
                if self._context.stopping.is_set():
                    raise stopped()
        return sync_folders.load(self._data)

    def withdraw_erased(self) -> Iterator[tuple[str, str]]:
        """Take what was just erased out of the folders, and say where it may still be."""
        began = now()
        for folder in self.sync_remembered():
            if folder.synced_at < began:
                yield folder.path, "this machine's files in a sync folder, until the next sync"
            yield folder.path, ON_OTHERS

    def unremember(self, path: str) -> None:
        with self._lock:
            folder = sync_folders.find(self._data, path)
            if not folder.remembered:
                fix = "`threadline sync --status` lists what is."
                raise ThreadlineError("not_found", f"{path} is not remembered.", fix)
            folder.remembered, folder.key, folder.fault = False, "", ""
            sync_folders.save(self._data, folder)

    def _sync(self, request: SyncRequest, run: Run, is_asked: bool) -> SyncResult:
        from ingest_worker.sync import seals
        from ingest_worker.sync.exchange import Exchange

        key = seals.derived(request.passphrase)
        try:
            if not key and not request.unencrypted:
                message = f"The key of {request.path} is not known."
                raise ThreadlineError("wrong_passphrase", message, "Run `threadline sync`.")
            shelf = self._shelf(Path(request.path), may_make=is_asked)
            exchange = self._exchanges.pop((request.path, key), None)
            exchange = exchange or Exchange(self._context, shelf, key)
            result = exchange.run(run)
        except Stopping:
            raise
        except Exception as fault:
            error = explain(fault)
            if isinstance(fault, OSError) and error.kind == "io":
                fix = f"Check that {request.path} is mounted and writable."
                error = ThreadlineError("io", error.message, fix)
            self._note_failure(request.path, key, error, is_asked)
            raise error from fault
        with self._lock:
            folder = sync_folders.find(self._data, request.path)
            folder.remembered = folder.remembered or request.remember
            if folder.remembered:
                folder.key, folder.unencrypted = key, request.unencrypted
                self._exchanges[request.path, key] = exchange
            folder.tried_at = folder.synced_at = now()
            folder.fault = " ".join(f"{one.path}: {one.reason}." for one in result.problems[:1])
            folder.machines = [machine.name for machine in result.machines]
            sync_folders.save(self._data, folder)
        result.path, result.remembered = folder.path, folder.remembered
        return result

    def _note_failure(self, path: str, key: str, error: ThreadlineError, is_asked: bool) -> None:
        with self._lock:
            folder = sync_folders.find(self._data, path)
            if folder.remembered and (not is_asked or folder.key == key):
                folder.tried_at, folder.fault = now(), f"{error.message} {error.fix}"
                sync_folders.save(self._data, folder)

    def _shelf(self, path: Path, may_make: bool) -> Path:
        """The folder that holds the files, once it is found fit.

        Only a person's command makes it, since an empty folder may be where a disk is mounted.
        """
        shelf = sync_folders.shelf_in(path)
        if not path.is_dir() or not (may_make or shelf.is_dir()):
            raise ThreadlineError(
                "not_found",
                f"There is no folder {shelf if path.is_dir() else path}.",
                "Mount it or make it, and run `threadline sync` with it.",
            )
        real, elsewhere = shelf.resolve(), "Choose a folder that is synced or mounted."
        if real.is_relative_to(self._data.path) or DataDir(path).marker.exists():
            raise usage(f"{path} is in a threadline data directory.", elsewhere)
        with snapshot(self._context.archive.path) as db:
            # aider's roots are the person's own folders.
            query = "SELECT provider, path FROM roots WHERE host = '' AND provider NOT IN (?, ?)"
            for provider, root in db.execute(query, (IMPORTS, "aider")):
                if real.is_relative_to(root):
                    raise usage(f"{path} is in {provider}'s own folder.", elsewhere)
        shelf.mkdir(exist_ok=True)
        return shelf

    def _keep_time(self) -> None:
        while not self._context.stopping.wait(_TICK_SECONDS):
            try:
                with suppress(Stopping):
                    self.launch_remembered(only_due=True)
            except Exception:
                log.exception("Starting a sync failed")


def _is_fresh(folder: SyncFolder) -> bool:
    return 0 <= now() - folder.tried_at < _EVERY_MS


@control_task
def sync_folder(context: Context, job: Job) -> None:
    """The run holds the work, which keeps its passphrase out of the job table."""
    run = context.runs[job.run]
    work, run.work = run.work, None
    assert work
    run.outcome = work()
