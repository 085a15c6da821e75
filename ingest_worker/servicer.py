"""The Ingest RPCs."""

import math
import queue
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from grpc import ServicerContext

from ingest_worker.archive import compaction, forget, label_writer, links, scrub
from ingest_worker.archive.session_summary import settle
from ingest_worker.discovery import catalog
from ingest_worker.discovery.watcher import Watcher
from ingest_worker.imports import replies as imports
from ingest_worker.jobs import reports
from ingest_worker.jobs.requests import Request, Run, record
from ingest_worker.jobs.worker import Worker
from ingest_worker.providers import names as provider_names
from ingest_worker.stopping import stopped
from ingest_worker.sync.syncing import ON_OTHERS, Syncing
from threadline import locations
from threadline.config import settings_guard, sync_folders
from threadline.config.data_dir import DataDir
from threadline.errors import usage
from threadline.model import Relation
from threadline.rpc.channels import asking, check_scope, refuse_confined
from threadline.store.database import last_id, snapshot
from threadline.store.lookup import asked_by, full_id, json_list
from threadline.store.problems import standing_problems
from threadline.v1 import ingest_pb2 as pb
from threadline.v1.history_pb2 import RELATION_FORK, RELATION_PORT, Notice
from threadline.v1.ingest_pb2_grpc import IngestServiceServicer, add_IngestServiceServicer_to_server
from threadline.v1.maintenance_pb2 import CompactRequest, CompactResult, RepairRequest, RepairResult
from threadline.v1.secrets_pb2 import FindSecretsRequest, ScrubRequest, ScrubResponse

if TYPE_CHECKING:
    from threadline.rpc.server import Server

_PROGRESS_SECONDS = 0.1
# A command that meets a scan waits this long from its start, so that a small one is not answered
# stale.
_FRESHNESS_SECONDS = 3.0
# With more than this left to read, it waits only for the newest sessions.
_LONG_SCAN_BYTES = 32 << 20
_ANNOUNCE_SECONDS = 60
_OF_PROVIDERS = "visible AND provider IN (SELECT value FROM json_each(?))"


class IngestServicer(IngestServiceServicer):
    """Serves the archive's own machine.

    The caller holds the data directory's writer lock from before `start` until after `stop`.
    """

    def __init__(self, data: DataDir) -> None:
        self._worker = Worker(data)
        self._archive = self._worker.archive
        self.stopping = self._worker.stopping
        self._syncing = Syncing(self._worker)
        self._watcher: Watcher | None = None
        self._opening_scan: Run | None = None
        self._announced: object = None
        self._resumed: list[Run] = []
        self._last_change = 0.0
        self._worker.indexing.listeners.append(self._note_change)

    @property
    def last_work(self) -> float:
        """When it last did work that no call asked for.

        On the monotonic clock. An agent that keeps writing keeps the worker running.
        """
        return (
            math.inf
            if self._worker.busy or self._worker.indexing.is_embedding
            else self._last_change
        )

    def add_to(self, server: "Server") -> None:
        from ingest_worker.fleet.receiver import Receiver
        from threadline.v1.fleet_pb2_grpc import add_FleetServiceServicer_to_server

        add_IngestServiceServicer_to_server(self, server.grpc)
        add_FleetServiceServicer_to_server(Receiver(self._worker), server.grpc)
        server.names.append("threadline.v1.FleetService")

    def start(self, resident: bool) -> None:
        """Start the worker.

        A resident worker scans at once and then watches. Any other does only what it is asked.
        """
        self._resumed = self._worker.start(resident)
        if resident:
            self._remember(locations.client_environment())
            self._start_watching()
            self._syncing.start()

    def stop(self) -> None:
        self._worker.stopping.set()
        if self._watcher:
            self._watcher.join()
        self._syncing.join()
        self._worker.stop()

    def Scan(self, request: pb.ScanRequest, context: ServicerContext) -> Iterator[pb.ScanResponse]:
        locations.check_providers(request.providers)
        if request.unless_current and self._watcher:
            self._announce(request.environment)
            if self._watcher.is_current:
                yield pb.ScanResponse(result=pb.ScanResult())
                return
        self._remember(request.environment)
        if not (request.background or request.quiet or request.providers):
            for progress in self._follow_opening_scan():
                yield pb.ScanResponse(progress=progress)
        run = self._worker.submit(Request.SCAN, request.providers)
        if request.background:
            notice = Notice(kind="scan_running", message="The scan goes on in the background.")
            yield pb.ScanResponse(result=pb.ScanResult(notices=[notice]))
            return
        for progress in self._follow(run):
            yield pb.ScanResponse(progress=progress)
        if request.quiet:
            # What goes on from another machine's work should know the latest of it.
            for run in self._syncing.launch_remembered(only_due=True):
                due = run.started + _FRESHNESS_SECONDS
                while time.monotonic() < due and not run.finished.wait(_PROGRESS_SECONDS):
                    yield pb.ScanResponse(progress=pb.Progress(stage=run.stage))
            yield pb.ScanResponse(result=pb.ScanResult())
            return
        providers = request.providers or [*provider_names(), locations.IMPORTS]
        result = reports.scan_result(self._archive, providers)
        for folder in self._syncing.sync_remembered():
            if folder.remembered and folder.fault:
                result.notices.add(kind="not_synced", message=f"The sync failed: {folder.fault}")
        if self._worker.consumer.broker.is_redis_away:
            result.notices.append(reports.BROKER_UNREACHABLE)
        yield pb.ScanResponse(result=result)

    def Import(
        self, request: pb.ImportRequest, context: ServicerContext
    ) -> Iterator[pb.ImportResponse]:
        locations.check_providers(filter(None, [request.provider]))
        if not Path(request.path).is_absolute() or (request.remember and request.unremember):
            raise usage(
                "An import takes an absolute path, and --remember or --no-remember.",
                "Correct the request.",
            )
        if request.unremember:
            yield pb.ImportResponse(result=imports.unremember(self._archive, request.path))
            return
        run = self._worker.submit(Request.IMPORT, [request.path, request.provider])
        for progress in self._follow(run):
            yield pb.ImportResponse(progress=progress)
        yield pb.ImportResponse(result=imports.report(self._archive, request, run.outcome))

    def Sync(self, request: pb.SyncRequest, context: ServicerContext) -> Iterator[pb.SyncResponse]:
        refuse_confined(context)
        # It writes the originals, unmasked, to where the caller says.
        check_scope(context, raw=True)
        if request.unremember:
            self._syncing.unremember(request.path)
            yield pb.SyncResponse(result=pb.SyncResult(path=request.path))
            return
        if not Path(request.path).is_absolute() or bool(request.passphrase) == request.unencrypted:
            raise usage(
                "A sync takes an absolute path, and a passphrase or `unencrypted`.",
                "Correct the request.",
            )
        self._remember(request.environment)
        # The caller is told what came in, so no sync of the worker's own may take it first.
        with self._syncing.asked_for(request.path):
            for progress in self._follow_opening_scan():
                yield pb.SyncResponse(progress=progress)
            for progress in self._follow(self._worker.submit(Request.SCAN)):
                yield pb.SyncResponse(progress=progress)
            run = self._syncing.launch(request)
        for progress in self._follow(run):
            yield pb.SyncResponse(progress=progress)
        yield pb.SyncResponse(result=run.outcome)

    def Announce(
        self, request: pb.AnnounceRequest, context: ServicerContext
    ) -> pb.AnnounceResponse:
        self._announce(request.environment)
        if run := self._opening_scan:
            self._await_results(run)
        return pb.AnnounceResponse()

    def _await_results(self, scan: Run) -> None:
        while time.monotonic() < scan.started + _FRESHNESS_SECONDS:
            is_long = scan.total_bytes - scan.done_bytes > _LONG_SCAN_BYTES
            if is_long and self._worker.indexing.indexer.added_at > scan.started:
                return
            if scan.finished.wait(_PROGRESS_SECONDS / 4):
                return

    def Watch(
        self, request: pb.WatchRequest, context: ServicerContext
    ) -> Iterator[pb.WatchResponse]:
        updates: queue.SimpleQueue[Counter[str]] = queue.SimpleQueue()
        self._worker.indexing.listeners.append(updates.put)
        try:
            self._announce(request.environment)
            self._start_watching()
            yield pb.WatchResponse()
            while context.is_active():
                self._check_running()
                try:
                    changes = updates.get(timeout=0.5)
                except queue.Empty:
                    continue
                if sessions := self._visible(changes):
                    yield pb.WatchResponse(changes=sessions)
        finally:
            self._worker.indexing.listeners.remove(updates.put)

    def Link(self, request: pb.LinkRequest, context: ServicerContext) -> pb.LinkResponse:
        relations = {RELATION_FORK: Relation.FORK, RELATION_PORT: Relation.PORT}
        spans = [[span.session_id, span.range] for span in request.sources]
        if (
            request.relation not in relations
            or not spans
            or any(one == request.session for one, _ in spans)
        ):
            raise usage(
                "A link is a fork or a port of other sessions.", "Set `relation` and `sources`."
            )
        prompts = request.prompts if request.HasField("prompts") else None
        values = (
            request.session,
            relations[request.relation],
            json_list(spans),
            request.written_at.ToMilliseconds(),
        )
        with self._archive.transaction() as db:
            db.execute("INSERT OR REPLACE INTO links VALUES (?, ?, ?, ?, ?)", (*values, prompts))
            if scanned := links.named(db, request.session):
                settle(db, [scanned["id"]])
        return pb.LinkResponse()

    def Label(self, request: pb.LabelRequest, context: ServicerContext) -> pb.LabelResponse:
        refuse_confined(context)
        with self._archive.transaction(small=True) as db, asked_by(asking(context)):
            label_writer.change(db, request)
        # No scan could bring a label back after a power cut.
        self._archive.sync()
        return pb.LabelResponse()

    def Forget(self, request: pb.ForgetRequest, context: ServicerContext) -> pb.ForgetResponse:
        if request.undo:
            return self._undo(request)
        if not (request.sessions or request.missing or request.purge):
            raise usage("There is nothing to forget.", "Give a session id, or --missing.")
        if request.missing:
            self._await(self._worker.submit(Request.SCAN))
        kind = Request.PURGE if request.purge else Request.FORGET
        with self._archive.transaction() as db, asked_by(asking(context)):
            chosen = forget.choose(db, request.sessions, request.missing)
            response = pb.ForgetResponse(
                session_ids=[
                    full_id(session) for session, _ in chosen.values() if session["visible"]
                ],
                remains=forget.remnants(db, chosen, request.purge),
            )
            if request.dry_run:
                return response
            forget.hide(db, chosen)
            recorded = record(db, kind)
        self._await(self._worker.launch(kind, request=recorded))
        if response.session_ids:
            for where, note in self._syncing.withdraw_erased():
                response.remains.add(kind="sync_folder", where=where, note=note)
        return response

    def FindSecrets(
        self, request: FindSecretsRequest, context: ServicerContext
    ) -> Iterator[pb.ScanResponse]:
        run = self._worker.launch(Request.FIND_SECRETS)
        patience = request.patience_seconds if request.HasField("patience_seconds") else math.inf
        for progress in self._follow(run):
            if time.monotonic() - run.started > patience:
                break
            yield pb.ScanResponse(progress=progress)
        yield pb.ScanResponse(result=pb.ScanResult())

    def Scrub(self, request: ScrubRequest, context: ServicerContext) -> ScrubResponse:
        refuse_confined(context)
        # With its record, guesses at the value can be tested.
        check_scope(context, raw=True)
        with snapshot(self._archive.path) as db:
            plan = scrub.plan(db, request.secret)
            response = ScrubResponse(
                id=plan.secret,
                preview=plan.preview,
                session_ids=scrub.sessions_of(db, plan),
                remains=scrub.agent_files(db, plan.files),
                record=plan.values.encode(),
            )
        compaction.require_room(self._worker.data)
        if request.dry_run:
            for folder in sync_folders.load(self._worker.data):
                response.remains.add(kind="sync_folder", where=folder.path, note=ON_OTHERS)
            return response
        with self._archive.transaction() as db:
            scrub.begin(db, plan)
            recorded = record(db, Request.SCRUB)
        self._archive.sync()
        self._await(self._worker.launch(Request.SCRUB, request=recorded))
        for where, note in self._syncing.withdraw_erased():
            response.remains.add(kind="sync_folder", where=where, note=note)
        return response

    def Maintain(
        self, request: pb.MaintainRequest, context: ServicerContext
    ) -> Iterator[pb.MaintainResponse]:
        if request.operation == pb.MAINTENANCE_EMBED:
            yield from self._embed(request.background)
            return
        kinds = {pb.MAINTENANCE_REINDEX: Request.REINDEX, pb.MAINTENANCE_REPARSE: Request.REPARSE}
        if request.operation not in kinds:
            raise usage("The request names no operation.", "Set `operation`.")
        locations.check_providers(request.providers)
        for progress in self._follow(
            self._worker.submit(kinds[request.operation], request.providers)
        ):
            yield pb.MaintainResponse(progress=progress)
        providers = request.providers or provider_names()
        with snapshot(self._archive.path) as db:
            sessions, events = db.execute(
                "SELECT count(*), coalesce(sum(event_count), 0) FROM sessions WHERE"
                f" {_OF_PROVIDERS}",
                (json_list(providers),),
            ).fetchone()
            problems = (
                standing_problems(db, providers)
                if request.operation == pb.MAINTENANCE_REPARSE
                else []
            )
        yield pb.MaintainResponse(
            result=pb.MaintainResult(session_count=sessions, event_count=events, problems=problems)
        )

    def Repair(
        self, request: RepairRequest, context: ServicerContext
    ) -> Iterator[pb.RepairResponse]:
        run = self._worker.launch(Request.REPAIR)
        for progress in self._follow(run):
            yield pb.RepairResponse(progress=progress)
        repairs, deriving = run.outcome
        if deriving:
            for progress in self._follow(deriving):
                yield pb.RepairResponse(progress=progress)
        yield pb.RepairResponse(result=RepairResult(repairs=repairs))

    def Compact(
        self, request: CompactRequest, context: ServicerContext
    ) -> Iterator[pb.CompactResponse]:
        data = self._worker.data
        result = CompactResult(bytes_before=compaction.bytes_used(data))
        for progress in self._follow(run := self._worker.launch(Request.COMPACT)):
            yield pb.CompactResponse(progress=progress)
        result.bytes_after = compaction.bytes_used(data)
        if not run.outcome:
            message = (
                "A reader kept the database's log from being emptied."
                " The space comes back once it has ended."
            )
            result.notices.add(kind="log_in_use", message=message)
        yield pb.CompactResponse(result=result)

    def _embed(self, background: bool) -> Iterator[pb.MaintainResponse]:
        indexing = self._worker.indexing
        indexing.want_vectors()
        while indexing.is_embedding and not background:
            self._check_running()
            with snapshot(self._archive.path) as db:
                progress = pb.Progress(
                    stage="embedding", done=indexing.embedder.position, total=last_id(db, "events")
                )
            yield pb.MaintainResponse(progress=progress)
            time.sleep(_PROGRESS_SECONDS)
        if indexing.embedding_error:
            raise indexing.embedding_error
        yield pb.MaintainResponse(result=pb.MaintainResult())

    def _note_change(self, changes: Counter[str]) -> None:
        if changes:
            self._last_change = time.monotonic()
            if self._watcher and self._worker.data.vectors.exists():
                self._worker.indexing.want_vectors()

    def _start_watching(self) -> None:
        if self._watcher is None:
            self._watcher = Watcher(self._worker)
            self._opening_scan = self._worker.submit(Request.SCAN)
            self._watcher.start(self._opening_scan)
            self._worker.indexing.want_vectors()

    def _remember(self, environment: Mapping[str, str]) -> list[str]:
        return catalog.remember_roots(
            self._archive, environment, settings_guard.load(self._worker.data)
        )

    def _announce(self, environment: Mapping[str, str]) -> None:
        # Every command announces itself, and working out all the agents' roots takes milliseconds.
        announced = (sorted(environment.items()), int(time.monotonic() // _ANNOUNCE_SECONDS))
        if announced != self._announced and (providers := self._remember(environment)):
            self._opening_scan = self._worker.submit(Request.SCAN, providers)
        self._announced = announced

    def _undo(self, request: pb.ForgetRequest) -> pb.ForgetResponse:
        if not request.sessions or request.missing or request.purge or request.dry_run:
            raise usage(
                "--undo takes session ids and nothing else.", "Run `threadline forget --undo ID`."
            )
        with self._archive.transaction() as db:
            forget.erase(db)
            freed = forget.undo(db, request.sessions)
            recorded = record(db, Request.SCAN)
        self._await(self._worker.launch(Request.SCAN, request=recorded))
        self._syncing.sync_remembered()
        back = [change.session_id for change in self._visible(Counter(freed))]
        gone = Notice(
            kind="source_missing",
            message="The agent's files are not on the archive's machine, so nothing came back yet.",
        )
        return pb.ForgetResponse(session_ids=back, notices=[] if back else [gone])

    def _visible(self, changes: Counter[str]) -> list[pb.SessionChange]:
        query = "SELECT 1 FROM sessions WHERE visible AND provider = ? AND native_id = ?"
        with snapshot(self._archive.path) as db:
            return [
                pb.SessionChange(session_id=session_id, new_events=new_events)
                for session_id, new_events in changes.items()
                if db.execute(query, session_id.split(":", 1)).fetchone()
            ]

    def _await(self, run: Run) -> None:
        for _ in self._follow(run):
            pass

    def _follow_opening_scan(self) -> Iterator[pb.Progress]:
        """A scan beside that one would queue each read again, and show no progress of its own."""
        if self._opening_scan:
            yield from self._progress_of(self._opening_scan)

    def _follow(self, run: Run) -> Iterator[pb.Progress]:
        for awaited in (run, *self._resumed):
            yield from self._progress_of(awaited)
        if run.error:
            raise run.error

    def _progress_of(self, run: Run) -> Iterator[pb.Progress]:
        while not run.finished.wait(_PROGRESS_SECONDS):
            self._check_running()
            done, total = run.done_bytes, run.total_bytes
            if run.stage == "indexing":
                with snapshot(self._archive.path) as db:
                    done, total = self._worker.indexing.indexer.position, last_id(db, "events")
            yield pb.Progress(stage=run.stage, done=done, total=total)

    def _check_running(self) -> None:
        if self._worker.stopping.is_set():
            raise stopped()
