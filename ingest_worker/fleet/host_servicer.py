"""The Ingest RPCs on a machine whose archive is remote.

It scans this machine, and passes the rest on.
"""

import math
import threading
import time
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from grpc import ServicerContext

from ingest_worker.discovery.watcher import Watcher
from ingest_worker.fleet import roots
from ingest_worker.fleet.collector import Collector
from ingest_worker.fleet.courier import Courier
from ingest_worker.jobs.reports import BROKER_UNREACHABLE
from ingest_worker.stopping import stopped
from threadline import locations
from threadline.config import settings, settings_guard
from threadline.config.data_dir import DataDir
from threadline.errors import usage
from threadline.rpc.channels import RemoteChannel, as_asking, asking, refuse_confined
from threadline.v1 import ingest_pb2 as pb
from threadline.v1.fleet_pb2 import FinishRequest
from threadline.v1.history_pb2 import Notice
from threadline.v1.ingest_pb2_grpc import (
    IngestServiceServicer,
    IngestServiceStub,
    add_IngestServiceServicer_to_server,
)
from threadline.v1.maintenance_pb2 import CompactRequest, RepairRequest
from threadline.v1.secrets_pb2 import FindSecretsRequest, ScrubRequest, ScrubResponse

if TYPE_CHECKING:
    from threadline.rpc.server import Server


class HostServicer(IngestServiceServicer):
    def __init__(self, data: DataDir) -> None:
        self._data, self._courier = data, Courier(data)
        self._collector = Collector(self._courier, self._note_work)
        self._far: IngestServiceStub = IngestServiceStub(self._courier.channel)  # type: ignore[call-overload]
        self._watcher: Watcher | None = None
        self._last_sent = 0.0
        self._remembering = threading.Lock()
        self.stopping = self._courier.stopping

    @property
    def last_work(self) -> float:
        """When it last sent anything, on the monotonic clock.

        A worker with something to send waits for the archive, however long it is away.
        """
        return math.inf if self._collector.busy or self._collector.is_behind else self._last_sent

    def add_to(self, server: "Server") -> None:
        add_IngestServiceServicer_to_server(self, server.grpc)

    def start(self, resident: bool) -> None:
        self._courier.start_worker(self._collector, resident)
        if resident:
            self._remember(locations.client_environment())
            self._start_watching()

    def stop(self) -> None:
        self._courier.stop()
        if self._watcher:
            self._watcher.join()
        self._collector.close()

    def Scan(self, request: pb.ScanRequest, context: ServicerContext) -> Iterator[pb.ScanResponse]:
        locations.check_providers(request.providers)
        is_new = bool(self._remember(request.environment))
        is_level = (
            self._watcher is not None and self._watcher.is_current and not self._collector.is_behind
        )
        if request.unless_current and is_level and not is_new:
            yield pb.ScanResponse(result=pb.ScanResult())
            return
        current = self._collector.rescan(request.providers)
        if request.background:
            notice = Notice(kind="scan_running", message="The scan goes on in the background.")
            yield pb.ScanResponse(result=pb.ScanResult(notices=[notice]))
            return
        while not current.finished.wait(0.1) and not self.stopping.is_set():
            progress = pb.Progress(
                stage="reading", done=current.done_bytes, total=current.total_bytes
            )
            yield pb.ScanResponse(progress=progress)
        if self.stopping.is_set():
            raise stopped()
        if current.error:
            raise current.error
        finish = FinishRequest(
            host=self._courier.host, providers=request.providers, quiet=request.quiet
        )
        result = self._courier.archive.Finish(finish)
        if self._courier.consumer.broker.is_redis_away:
            result.notices.append(BROKER_UNREACHABLE)
        yield pb.ScanResponse(result=result)

    def Announce(
        self, request: pb.AnnounceRequest, context: ServicerContext
    ) -> pb.AnnounceResponse:
        if gained := self._remember(request.environment):
            self._collector.rescan(gained)
        return pb.AnnounceResponse()

    def Watch(
        self, request: pb.WatchRequest, context: ServicerContext
    ) -> Iterator[pb.WatchResponse]:
        self.Announce(pb.AnnounceRequest(environment=request.environment), context)
        self._start_watching()
        # A channel of its own, because closing it is what ends a call that is waiting for news.
        channel = RemoteChannel.to("ingest", settings.load(self._data.settings).remote)

        def hang_up() -> None:
            while context.is_active() and not self.stopping.wait(0.5):
                pass
            channel.close()

        threading.Thread(target=hang_up, daemon=True).start()
        yield from IngestServiceStub(channel).Watch(pb.WatchRequest())  # type: ignore[call-overload]

    def Import(
        self, request: pb.ImportRequest, context: ServicerContext
    ) -> Iterator[pb.ImportResponse]:
        fix = (
            "Copy the file there and import it, or name an agent's folder under `roots` in this"
            " machine's settings."
        )
        raise usage(
            "An import reads a path on the archive's own machine, and this archive is remote.", fix
        )

    def Sync(self, request: pb.SyncRequest, context: ServicerContext) -> Iterator[pb.SyncResponse]:
        raise usage(
            "A folder is synced on the archive's own machine, and this archive is remote.",
            "Run the command there.",
        )

    def Link(self, request: pb.LinkRequest, context: ServicerContext) -> pb.LinkResponse:
        return self._far.Link(request)

    def Label(self, request: pb.LabelRequest, context: ServicerContext) -> pb.LabelResponse:
        refuse_confined(context)
        return self._far.Label(request, metadata=as_asking(asking(context)))

    def Forget(self, request: pb.ForgetRequest, context: ServicerContext) -> pb.ForgetResponse:
        if request.missing:
            list(self.Scan(pb.ScanRequest(quiet=True), context))
        response = self._far.Forget(request, metadata=as_asking(asking(context)))
        if request.undo:
            list(self.Scan(pb.ScanRequest(quiet=True), context))
        return response

    def FindSecrets(
        self, request: FindSecretsRequest, context: ServicerContext
    ) -> Iterator[pb.ScanResponse]:
        yield from self._far.FindSecrets(request)

    def Scrub(self, request: ScrubRequest, context: ServicerContext) -> ScrubResponse:
        raise usage("A secret is scrubbed on the archive's own machine.", "Run the command there.")

    def Maintain(
        self, request: pb.MaintainRequest, context: ServicerContext
    ) -> Iterator[pb.MaintainResponse]:
        yield from self._far.Maintain(request)

    def Repair(
        self, request: RepairRequest, context: ServicerContext
    ) -> Iterator[pb.RepairResponse]:
        yield from self._far.Repair(request)

    def Compact(
        self, request: CompactRequest, context: ServicerContext
    ) -> Iterator[pb.CompactResponse]:
        yield from self._far.Compact(request)

    def _note_work(self) -> None:
        self._last_sent = time.monotonic()

    def _remember(self, environment: Mapping[str, str]) -> list[str]:
        with self._remembering:
            return roots.remember(self._data, environment, settings_guard.load(self._data))

    def _start_watching(self) -> None:
        if self._watcher is None:
            self._watcher = Watcher(self._collector)
            self._watcher.start(self._collector.rescan())
