"""Takes jobs from this machine's queue, parses its files, and delivers the batches to the archive."""

import logging
import secrets
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from queue import SimpleQueue
from typing import NamedTuple

from filelock import FileLock

from ingest_worker import catalog, hosts, providers
from ingest_worker.batch import Batch, Checkout, fingerprint
from ingest_worker.fleet import roots, wire
from ingest_worker.jobs import JobQueue, Stopping
from ingest_worker.listing import Listing
from ingest_worker.parsing import Interrupted, parse_with
from ingest_worker.reading import ReadJob
from ingest_worker.sources import Source, restat
from ingest_worker.stored import Piece, Progress, StoredFile
from threadline import __version__, repository, settings
from threadline.data_dir import DataDir, write_atomically
from threadline.errors import ThreadlineError, explain
from threadline.logs import fields
from threadline.rpc.channels import RemoteChannel, Unreachable
from threadline.text import clean
from threadline.v1 import fleet_pb2 as pb
from threadline.v1.fleet_pb2_grpc import FleetServiceStub

log = logging.getLogger(__name__)

# One parses while the other waits for the archive.
THREADS = 2
_WAIT_SECONDS = 0.1


class Found(NamedTuple):
    """One session's sources on this machine, each with its root. The best comes first, and numbers the events."""

    sources: list[tuple[str, Source]]

    @property
    def stamp(self) -> int:
        return fingerprint(*(source.stamp for _, source in self.sources))


class _NotWanted(Exception):
    """The archive needs no more of this source."""


class Courier:
    def __init__(self, data: DataDir) -> None:
        far = settings.load(data.settings).remote
        self.data, self.stopping = data, threading.Event()
        self.host = pb.Host(id=far.host_id or _stored_id(data), name=hosts.own_name(far), version=__version__)
        self.channel = RemoteChannel.to("ingest", far, raw=True)
        self.archive: FleetServiceStub = FleetServiceStub(self.channel)  # type: ignore[call-overload]
        self.queue = JobQueue(far.broker_url or data.host_queue, f"threadline-{self.host.id}", THREADS, shared=True)
        self.queue.register(self.send_session)
        self.found: dict[str, dict[str, Found]] = {}
        """By provider and native id, as last listed."""
        self._listing = threading.Lock()

    def start(self) -> None:
        self.queue.start()

    def stop(self) -> None:
        """Closing the channel ends a delivery at once. The archive keeps the batches that it has committed."""
        self.stopping.set()
        self.channel.close()
        self.queue.stop()

    def list_roots(self, provider: str) -> list[tuple[Listing, list[Source]]]:
        chosen = settings.load(self.data.settings)

        @cache
        def folders() -> list[str]:
            with _interrupting():
                return list(self.archive.ListFolders(self.host).folders)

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
        """A job. It only picks from this machine's own listing, so a forged one opens nothing else."""
        try:
            with self._listing:
                known = self.found.get(provider, {}).get(native_id)
                if provider in providers.names() and not (known and known.stamp == stamp):
                    self.list_roots(provider)
                    known = self.found[provider].get(native_id)
            if known:
                self.send(provider, known)
        except Exception as fault:
            if not self.stopping.is_set():
                about = fields(provider=provider, session=native_id, outcome=explain(fault).kind)
                log.warning("A session was not sent; the scan tries it again", extra=about)

    def send(self, provider: str, found: Found) -> None:
        for root, source in found.sources:
            with suppress(_NotWanted):
                while not self._deliver(provider, root, source):
                    if self.stopping.wait(_WAIT_SECONDS):
                        raise Stopping

    def _deliver(self, provider: str, root: str, source: Source) -> bool:
        """False when it must wait for its turn."""
        outbox: SimpleQueue[pb.DeliverRequest | None] = SimpleQueue()
        replies = self.archive.Deliver(iter(outbox.get, None))
        exclude = settings.load(self.data.settings).exclude

        def reply() -> pb.DeliverResponse:
            if not (answer := next(replies, None)):
                raise Unreachable
            if answer.turn == pb.TURN_DONE:
                raise _NotWanted
            return answer

        def receive(batch: Batch) -> None:
            if self.stopping.is_set():
                raise Stopping
            _add_checkouts(batch)
            for piece in wire.slices(batch):
                outbox.put(piece)
            reply()

        try:
            opening = pb.Opening(host=self.host, provider=provider, root=root, exclude=exclude)
            opening.parser_version = providers.load(provider).version
            opening.source.CopyFrom(wire.listed(restat(source) or source))
            outbox.put(pb.DeliverRequest(opening=opening))
            if (turn := reply()).turn == pb.TURN_WAIT:
                return False
            # Another parser may have sent more of the file than this one saw when it asked.
            source = restat(source) or source
            outbox.put(pb.DeliverRequest(source=wire.listed(source)))
            parse_with(_StoredThere(self.archive), ReadJob(provider, root, turn.source, source, "", exclude), receive)
            return True
        finally:
            outbox.put(None)
            with suppress(ThreadlineError, ValueError):  # The archive lets go of the source as the call ends.
                for _ in replies:
                    pass


class _StoredThere:
    def __init__(self, archive: FleetServiceStub) -> None:
        self._archive = archive

    def progress(self, source: int, replay: int | None) -> Progress:
        with _interrupting():
            reply = self._archive.GetProgress(pb.GetProgressRequest(source=source))
        files = {
            one.name: StoredFile(one.id, one.name, one.path, one.size, one.stamp if one.HasField("stamp") else None)
            for one in reply.files
        }
        return Progress(files, reply.checkpoint if reply.HasField("checkpoint") else None)

    def pieces(self, file: int) -> list[Piece]:
        with _interrupting():
            pieces = self._archive.ListPieces(pb.ArchivedFileRequest(file=file)).pieces
        return [Piece(one.start, one.size, one.digest) for one in pieces]

    def content(self, file: int, offset: int) -> Iterator[bytes]:
        with _interrupting():
            for reply in self._archive.ReadArchived(pb.ArchivedFileRequest(file=file, offset=offset)):
                yield reply.data

    def is_forgotten(self, provider: str, native_id: str) -> bool:
        with _interrupting():
            return self._archive.IsForgotten(pb.IsForgottenRequest(provider=provider, native_id=native_id)).forgotten


@contextmanager
def _interrupting() -> Iterator[None]:
    """A fault of the network must not be taken for a bad record, which would be passed over for good."""
    try:
        yield
    except Exception as error:
        raise Interrupted(error) from None


def _add_checkouts(batch: Batch) -> None:
    """The archive cannot look at this machine's folders."""
    for part in batch.sessions:
        if found := repository.find(part.facts.cwd):
            part.facts.checkout = Checkout(*map(clean, (part.facts.cwd, found.root, found.worktree, found.remote)))


def _stored_id(data: DataDir) -> str:
    data.create()
    with FileLock(data.run / "host.lock"):
        if not data.host_id():
            write_atomically(data.host, secrets.token_hex(8).encode())
    return data.host_id()
