"""The Fleet RPCs: the archive takes what other machines' workers have parsed."""

import sqlite3
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path

from grpc import ServicerContext

from ingest_worker import providers
from ingest_worker.archive import hosts
from ingest_worker.archive.source_writer import Refused
from ingest_worker.discovery import catalog
from ingest_worker.fleet import wire
from ingest_worker.jobs import reports
from ingest_worker.jobs.worker import Worker
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.sources import Source
from ingest_worker.provider_kit.stored import StoredHere
from ingest_worker.stopping import Stopping, stopped
from threadline import __version__
from threadline.config import remote
from threadline.config.settings import Settings
from threadline.errors import ThreadlineError, usage
from threadline.rpc.channels import check_scope
from threadline.store.database import meta, snapshot
from threadline.v1 import fleet_pb2 as pb
from threadline.v1.fleet_pb2_grpc import FleetServiceServicer
from threadline.v1.ingest_pb2 import ScanResult

# Each holds a thread and a batch, and there is one writer to wait for.
_MOST_DELIVERIES = 16
_MOST_SOURCES = 2_000_000
_WANTED_PAGE = 5000
_SAME_RELEASE = "Run the same release of threadline, with the same plugins, on both machines."


class Receiver(FleetServiceServicer):
    def __init__(self, worker: Worker) -> None:
        self._worker, self._archive = worker, worker.archive
        self._deliveries = threading.BoundedSemaphore(_MOST_DELIVERIES)

    def Survey(
        self, requests: Iterator[pb.SurveyRequest], context: ServicerContext
    ) -> Iterator[pb.SurveyResponse]:
        page, listed = self._listings(requests)
        with self._archive.transaction() as db:
            hosts.seen(db, page.host.id, page.host.name)
            db.execute(
                "DELETE FROM roots WHERE host = ? AND provider = ?", (page.host.id, page.provider)
            )
            db.executemany(
                "INSERT INTO roots (host, provider, path) VALUES (?, ?, ?)",
                [(page.host.id, page.provider, str(listing.root)) for listing, _ in listed],
            )
            chosen = Settings(exclude=tuple(page.exclude))
            wanted, _ = catalog.record_listings(db, page.provider, listed, chosen, page.host.id)
        sizes: Counter[str] = Counter()
        for one in wanted:
            sizes[one.source.native_id] += one.new_bytes
        remaining = iter(sizes.items())
        while some := dict(islice(remaining, _WANTED_PAGE)):
            yield pb.SurveyResponse(wanted=some)

    def Deliver(
        self, requests: Iterator[pb.DeliverRequest], context: ServicerContext
    ) -> Iterator[pb.DeliverResponse]:
        if not (wanted := self._wanted(next(requests, pb.DeliverRequest()).opening)):
            yield pb.DeliverResponse(turn=pb.TURN_DONE)
            return
        try:
            with suppress(Refused), ExitStack() as held:
                if has_room := self._deliveries.acquire(blocking=False):
                    held.callback(self._deliveries.release)
                if not (
                    has_room
                    and (open_writer := held.enter_context(self._worker.sink.claimed(wanted)))
                ):
                    yield pb.DeliverResponse(turn=pb.TURN_WAIT)
                    return
                yield pb.DeliverResponse(turn=pb.TURN_YOURS, source=wanted.id)
                commit = open_writer(wire.source_of(next(requests, pb.DeliverRequest()).source))
                for batch in wire.batches(requests):
                    commit(batch)
                    if batch.last:
                        break
                    yield pb.DeliverResponse(turn=pb.TURN_YOURS, source=wanted.id)
                else:
                    return
        except Stopping:
            raise stopped() from None
        yield pb.DeliverResponse(turn=pb.TURN_DONE)

    def Finish(self, request: pb.FinishRequest, context: ServicerContext) -> ScanResult:
        self._check(request.host)
        run = self._worker.flush()
        while not run.finished.wait(0.1):
            if self._worker.stopping.is_set():
                raise stopped()
        if run.error:
            raise run.error
        if request.durable:
            self._archive.sync()
        if request.quiet:
            return ScanResult()
        return reports.scan_result(
            self._archive, request.providers or providers.names(), request.host.id
        )

    def ListFolders(self, request: pb.Host, context: ServicerContext) -> pb.ListFoldersResponse:
        self._check(request)
        return pb.ListFoldersResponse(folders=catalog.known_folders(self._archive, request.id))

    def GetProgress(
        self, request: pb.GetProgressRequest, context: ServicerContext
    ) -> pb.GetProgressResponse:
        with self._stored(context) as stored:
            files, checkpoint = stored.progress(request.source, None)
        return pb.GetProgressResponse(
            files=[pb.ArchivedFile(**one._asdict()) for one in files.values()],
            checkpoint=checkpoint,
        )

    def ListPieces(
        self, request: pb.ArchivedFileRequest, context: ServicerContext
    ) -> pb.ListPiecesResponse:
        with self._stored(context) as stored:
            pieces = [
                pb.ListPiecesResponse.Piece(**one._asdict()) for one in stored.pieces(request.file)
            ]
        return pb.ListPiecesResponse(pieces=pieces)

    def ReadArchived(
        self, request: pb.ArchivedFileRequest, context: ServicerContext
    ) -> Iterator[pb.ReadArchivedResponse]:
        with self._stored(context) as stored:
            for block in stored.content(request.file, request.offset):
                yield pb.ReadArchivedResponse(data=block)

    def IsForgotten(
        self, request: pb.IsForgottenRequest, context: ServicerContext
    ) -> pb.IsForgottenResponse:
        with self._stored(context) as stored:
            return pb.IsForgottenResponse(
                forgotten=stored.is_forgotten(request.provider, request.native_id)
            )

    def GetWhereabouts(
        self, request: pb.GetWhereaboutsRequest, context: ServicerContext
    ) -> pb.GetWhereaboutsResponse:
        with self._stored(context) as stored:
            known = stored.whereabouts(request.asking_source, request.native_id)
        response = pb.GetWhereaboutsResponse(is_awaited=known.is_awaited)
        for folder, origin in known.places:
            response.places.add(folder=folder, remote=origin)
        return response

    @contextmanager
    def _stored(self, context: ServicerContext) -> Iterator[StoredHere]:
        check_scope(context, raw=True)
        with snapshot(self._archive.path) as db:
            yield StoredHere(db)

    def _listings(
        self, requests: Iterator[pb.SurveyRequest]
    ) -> tuple[pb.SurveyRequest, list[tuple[Listing, list[Source]]]]:
        listed: dict[str, tuple[Listing, list[Source]]] = {}
        for page in requests:
            if page.HasField("root"):
                listing, sources = listed.setdefault(
                    page.root.path, (Listing(Path(page.root.path)), [])
                )
                listing.present = page.root.present
                listing.problems += map(wire.problem_of, page.root.problems)
                listing.unlisted += page.root.unlisted
                sources += map(wire.source_of, page.root.sources)
            if sum(len(sources) for _, sources in listed.values()) > _MOST_SOURCES:
                raise usage(
                    f"A listing holds over {_MOST_SOURCES:,} sessions.",
                    "Split it between several hosts.",
                )
            if page.last:
                self._check(page.host, page.provider if listed else "")
                return page, list(listed.values())
        raise usage("The listing broke off.", "Send it again.")

    def _wanted(self, opening: pb.Opening) -> catalog.Wanted | None:
        self._check(opening.host, opening.provider or "(none)")
        if opening.parser_version != providers.version_of(opening.provider):
            raise ThreadlineError(
                "version", f"The archive reads {opening.provider} differently.", _SAME_RELEASE
            )
        listing, chosen = Listing(Path(opening.root)), Settings(exclude=tuple(opening.exclude))
        with self._archive.transaction() as db:
            sources = [wire.source_of(opening.source)]
            wanted, _ = catalog.register(
                db, opening.provider, listing, sources, chosen, opening.host.id
            )
        return next(iter(wanted), None)

    def _check(self, host: pb.Host, provider: str = "") -> None:
        if not remote.is_host_id(host.id):
            raise usage("The request names no host.", "Set `host.id`.")
        if host.version != __version__:
            message = (
                f"The archive runs threadline {__version__}, and this machine {host.version[:20]}."
            )
            raise ThreadlineError("version", message, _SAME_RELEASE)
        if provider and provider not in providers.names():
            raise ThreadlineError(
                "version", f"The archive has no provider {provider[:50]!r}.", _SAME_RELEASE
            )
        with snapshot(self._archive.path) as db:
            _refuse_own_id(db, host.id)


def _refuse_own_id(db: sqlite3.Connection, host: str) -> None:
    if host == meta(db, "host"):
        fix = (
            "If the archive was moved from this machine, give it a new `remote.host_id`"
            " where it runs now."
        )
        raise ThreadlineError("same_host", f"The archive takes {host} for its own machine.", fix)
