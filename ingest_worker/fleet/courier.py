"""The fleet's sink: it parses this machine's files, and delivers the batches to the archive."""

import logging
import secrets
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import Enum, auto
from functools import cache
from queue import SimpleQueue
from typing import NamedTuple

from filelock import FileLock

from ingest_worker import providers
from ingest_worker.archive import hosts
from ingest_worker.discovery import catalog
from ingest_worker.fleet import roots, wire
from ingest_worker.jobs.app import Consumer
from ingest_worker.jobs.broker import Queue
from ingest_worker.jobs.parser_pool import Interrupted, parse_with
from ingest_worker.jobs.read import MOST_WAITS, READ, order_of
from ingest_worker.jobs.table import Job
from ingest_worker.provider_kit.admission import Postponed
from ingest_worker.provider_kit.batch import Batch, Checkout
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.source_reader import ReadJob
from ingest_worker.provider_kit.sources import Source, SourceFile, restat
from ingest_worker.provider_kit.stored import Piece, Progress, StoredFile, Whereabouts
from ingest_worker.stopping import Stopping
from threadline import __version__
from threadline.config import settings, settings_guard
from threadline.config.data_dir import DataDir, write_atomically
from threadline.errors import ThreadlineError
from threadline.rpc.channels import RemoteChannel, Unreachable
from threadline.system import git_repository
from threadline.system.logs import fields
from threadline.text import clean
from threadline.v1 import fleet_pb2 as pb
from threadline.v1.fleet_pb2_grpc import FleetServiceStub

log = logging.getLogger(__name__)

# One parses while the other waits for the archive.
_THREADS = 2
_WAIT_SECONDS = 0.1


class Found(NamedTuple):
    """One session's sources on this machine, each with its root.

    The best comes first, and numbers the events.
    """

    sources: list[tuple[str, Source]]


class Parcel(NamedTuple):
    provider: str
    root: str
    source: Source
    may_wait: bool
    lent: Sequence[SourceFile] = ()
    excluded_cwd: str | None = None
    """Set for a source that is known to be excluded, and is not to be read."""


class _Outcome(Enum):
    TAKEN = auto()
    UNREADABLE = auto()
    NO_TURN = auto()


class _NotWanted(Exception):
    """The archive needs no more of this source."""


class Courier:
    def __init__(self, data: DataDir) -> None:
        far = settings.load(data.settings).remote
        self.data, self.stopping = data, threading.Event()
        self.host = pb.Host(
            id=far.host_id or _stored_id(data), name=hosts.own_name(far), version=__version__
        )
        self.channel = RemoteChannel.to("ingest", far, raw=True)
        self.archive: FleetServiceStub = FleetServiceStub(self.channel)  # type: ignore[call-overload]
        self.sink = self
        self.found: dict[str, dict[str, Found]] = {}
        """By provider and native id, as last listed."""
        self.consumer = Consumer(data, self, self.stopping)
        self._broker_url = far.broker_url

    def start(self) -> None:
        """Take a share of the reads that this machine's worker queues."""
        place = self._broker_url or self.data.host_queue
        self.consumer.start_helper(place, self.host.id, _THREADS)

    def start_worker(self, owner: object, resident: bool) -> None:
        """Run this machine's queues. The control tasks get `owner`."""
        self.consumer.owner = owner
        place = self._broker_url or (self.data.host_queue if resident else None)
        threads = {Queue.READS: _THREADS, Queue.CONTROL: 2}
        self.consumer.start_worker(place, self.host.id, threads, shares_rows=True)

    def stop(self) -> None:
        """Stop at once, by closing the channel. The archive keeps the batches that it has."""
        self.stopping.set()
        self.channel.close()
        self.consumer.stop()

    def known_folders(self) -> list[str]:
        return list(self.archive.ListFolders(self.host).folders)

    def list_roots(
        self, provider: str, known_folders: Callable[[], list[str]]
    ) -> list[tuple[Listing, list[Source]]]:
        chosen = settings_guard.load(self.data)

        @cache
        def folders() -> list[str]:
            with _interrupting():
                return known_folders()

        own = [root for name, root in roots.of(self.data, chosen) if name == provider]
        try:
            listed = catalog.list_roots(provider, own, chosen, folders)
        except Interrupted as interrupted:
            raise interrupted.args[0] from None
        sessions: dict[str, Found] = defaultdict(lambda: Found([]))
        every = [(str(listing.root), source) for listing, sources in listed for source in sources]
        for root, source in sorted(every, key=lambda one: (one[1].rank, one[1].size), reverse=True):
            sessions[source.native_id].sources.append((root, source))
        self.found[provider] = dict(sessions)
        return listed

    def read(self, job_id: int) -> None:
        """Run a read job, with the remote archive as its sink."""
        self.consumer.run(job_id, READ, self._send)

    def _send(self, job: Job) -> None:
        wanted = order_of(job).wanted
        log.debug("took a job", extra=fields(job=job.id))
        try:
            self.deliver(
                Parcel(wanted.provider, wanted.root, wanted.source, job.waits < MOST_WAITS)
            )
        except Unreachable:
            raise
        except ThreadlineError as error:
            raise not_sent(wanted.provider, wanted.source.native_id, error) from None

    def deliver(self, parcel: Parcel) -> bool:
        """Send one source, waiting for its turn.

        Whether the archive has all that it wants of the source. If it could not be read, the
        archive knows why.
        """
        while (outcome := self._try_delivery(parcel)) is _Outcome.NO_TURN:
            if self.stopping.wait(_WAIT_SECONDS):
                raise Stopping
        return outcome is _Outcome.TAKEN

    def _try_delivery(self, parcel: Parcel) -> _Outcome:
        provider, root, source = parcel.provider, parcel.root, parcel.source
        requests: SimpleQueue[pb.DeliverRequest | None] = SimpleQueue()
        replies = self.archive.Deliver(iter(requests.get, None))
        exclude = settings_guard.load(self.data).exclude
        outcome = _Outcome.TAKEN

        def reply() -> pb.DeliverResponse:
            if not (answer := next(replies, None)):
                raise Unreachable
            if answer.turn == pb.TURN_DONE:
                raise _NotWanted
            return answer

        def receive(batch: Batch) -> None:
            nonlocal outcome
            if self.stopping.is_set():
                raise Stopping
            if batch.postponed:
                raise Postponed
            if batch.failure:
                outcome = _Outcome.UNREADABLE
            _add_checkouts(batch)
            for piece in wire.slices(batch):
                requests.put(piece)
            reply()

        try:
            opening = pb.Opening(host=self.host, provider=provider, root=root, exclude=exclude)
            opening.parser_version = providers.version_of(provider)
            opening.source.CopyFrom(wire.listed(_as_it_is_now(source)))
            requests.put(pb.DeliverRequest(opening=opening))
            if (turn := reply()).turn == pb.TURN_WAIT:
                return _Outcome.NO_TURN
            # Another parser may have sent more of the file than this one saw when it asked.
            source = _as_it_is_now(source)
            requests.put(pb.DeliverRequest(source=wire.listed(source)))
            job = ReadJob(provider, root, turn.source, source, "", exclude)
            job.may_wait, job.lent = parcel.may_wait, list(parcel.lent)
            if parcel.excluded_cwd is None:
                parse_with(_StoredThere(self.archive), job, receive)
            else:
                receive(Batch(last=True, excluded_cwd=parcel.excluded_cwd))
        except _NotWanted:
            pass
        finally:
            requests.put(None)
            with suppress(
                ThreadlineError, ValueError
            ):  # The archive lets go of the source as the call ends.
                for _ in replies:
                    pass
        return outcome


def not_sent(provider: str, native_id: str, error: ThreadlineError) -> ThreadlineError:
    return ThreadlineError(
        error.kind, f"{provider}:{native_id} was not sent. {error.message}", error.fix
    )


def _as_it_is_now(source: Source) -> Source:
    if isinstance(source, wire.SourceElsewhere):
        return source
    return restat(source) or source


class _StoredThere:
    def __init__(self, archive: FleetServiceStub) -> None:
        self._archive = archive

    def progress(self, source: int, replay: int | None) -> Progress:
        with _interrupting():
            reply = self._archive.GetProgress(pb.GetProgressRequest(source=source))
        files = {
            one.name: StoredFile(
                one.id, one.name, one.path, one.size, one.stamp if one.HasField("stamp") else None
            )
            for one in reply.files
        }
        return Progress(files, reply.checkpoint if reply.HasField("checkpoint") else None)

    def pieces(self, file: int) -> list[Piece]:
        with _interrupting():
            pieces = self._archive.ListPieces(pb.ArchivedFileRequest(file=file)).pieces
        return [Piece(one.start, one.size, one.digest) for one in pieces]

    def content(self, file: int, offset: int) -> Iterator[bytes]:
        with _interrupting():
            for reply in self._archive.ReadArchived(
                pb.ArchivedFileRequest(file=file, offset=offset)
            ):
                yield reply.data

    def is_forgotten(self, provider: str, native_id: str) -> bool:
        with _interrupting():
            return self._archive.IsForgotten(
                pb.IsForgottenRequest(provider=provider, native_id=native_id)
            ).forgotten

    def whereabouts(self, asking_source: int, native_id: str) -> Whereabouts:
        request = pb.GetWhereaboutsRequest(asking_source=asking_source, native_id=native_id)
        with _interrupting():
            reply = self._archive.GetWhereabouts(request)
        return Whereabouts(
            [(place.folder, place.remote) for place in reply.places], reply.is_awaited
        )


@contextmanager
def _interrupting() -> Iterator[None]:
    """Raise any fault past the provider's handlers.

    A fault of the network must not be taken for a bad record, which would be passed over for good.
    """
    try:
        yield
    except Exception as error:
        raise Interrupted(error) from None


def _add_checkouts(batch: Batch) -> None:
    """Add what git says of each session's folder.

    The archive cannot look at this machine's folders.
    """
    for part in batch.sessions:
        if found := git_repository.find(part.facts.cwd):
            part.facts.checkout = Checkout(
                *map(clean, (part.facts.cwd, found.root, found.worktree, found.remote))
            )


def _stored_id(data: DataDir) -> str:
    data.create()
    with FileLock(data.run / "host.lock"):
        if not data.host_id():
            write_atomically(data.host, secrets.token_hex(8).encode())
    return data.host_id()
