"""Takes jobs from this machine's queue, parses its files, and delivers the batches to
the archive.
"""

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
from ingest_worker.jobs.parser_pool import Interrupted, parse_with
from ingest_worker.jobs.queues import JobQueue, Stopping
from ingest_worker.provider_kit.admission import Postponed
from ingest_worker.provider_kit.batch import Batch, Checkout, fingerprint
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.source_reader import ReadJob
from ingest_worker.provider_kit.sources import Source, SourceFile, restat
from ingest_worker.provider_kit.stored import Piece, Progress, StoredFile, Whereabouts
from threadline import __version__
from threadline.config import settings, settings_guard
from threadline.config.data_dir import DataDir, write_atomically
from threadline.errors import ThreadlineError, explain
from threadline.rpc.channels import RemoteChannel, Unreachable
from threadline.system import git_repository
from threadline.system.logs import fields
from threadline.text import clean
from threadline.v1 import fleet_pb2 as pb
from threadline.v1.fleet_pb2_grpc import FleetServiceStub

log = logging.getLogger(__name__)

# One parses while the other waits for the archive.
THREADS = 2
_WAIT_SECONDS = 0.1


class Found(NamedTuple):
    """One session's sources on this machine, each with its root.

    The best comes first, and numbers the events.
    """

    sources: list[tuple[str, Source]]

    @property
    def stamp(self) -> int:
        return fingerprint(*(source.stamp for _, source in self.sources))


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
        self.queue = JobQueue(
            far.broker_url or data.host_queue, f"threadline-{self.host.id}", THREADS, shared=True
        )
        self.queue.register(self.send_session)
        self.found: dict[str, dict[str, Found]] = {}
        """By provider and native id, as last listed."""
        self._listing = threading.Lock()

    def start(self) -> None:
        self.queue.start()

    def stop(self) -> None:
        """Closing the channel ends a delivery at once.

        The archive keeps the batches that it has committed.
        """
        self.stopping.set()
        self.channel.close()
        self.queue.stop()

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

    def send_session(self, provider: str, native_id: str, stamp: int) -> None:
        """A job. It only picks from this machine's own listing, so a forged one opens
        nothing else.
        """
        try:
            with self._listing:
                known = self.found.get(provider, {}).get(native_id)
                if provider in providers.names() and not (known and known.stamp == stamp):
                    self.list_roots(provider, self.known_folders)
                    known = self.found[provider].get(native_id)
            if known:
                with suppress(Postponed):  # The scan sends it after its parent.
                    self.send(provider, known, may_wait=True)
        except Exception as fault:
            if not self.stopping.is_set():
                about = fields(provider=provider, session=native_id, outcome=explain(fault).kind)
                log.warning("A session was not sent; the scan tries it again", extra=about)

    def send(self, provider: str, found: Found, may_wait: bool) -> None:
        for root, source in found.sources:
            self.deliver(Parcel(provider, root, source, may_wait))

    def deliver(self, parcel: Parcel) -> bool:
        """Whether the archive has all that it wants of the source.

        If it could not be read, the archive knows why.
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
    """A fault of the network must not be taken for a bad record, which would be passed over for
    good.
    """
    try:
        yield
    except Exception as error:
        raise Interrupted(error) from None


def _add_checkouts(batch: Batch) -> None:
    """The archive cannot look at this machine's folders."""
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
