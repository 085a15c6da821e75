"""Gives a command its service stubs: over sockets, starting the services if need be, or in this
process.
"""

import os
import shlex
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from gateway_cli.services import kept_channels
from gateway_cli.services.caller import Caller
from gateway_cli.services.slots import Record, Slot, local_services
from threadline import locations
from threadline.config import settings
from threadline.config.data_dir import DataDir
from threadline.errors import ThreadlineError, explain, usage
from threadline.rpc.channels import LocalChannel, RemoteChannel, Unreachable, Unresponsive
from threadline.v1 import ingest_pb2, search_pb2
from threadline.v1.history_pb2 import Notice
from threadline.v1.ingest_pb2_grpc import IngestServiceStub
from threadline.v1.search_pb2_grpc import SearchServiceStub

if TYPE_CHECKING:
    from typer import Context

    from threadline.v1.continuity_pb2_grpc import ContinuityServiceStub

Channel = RemoteChannel | LocalChannel
_ANNOUNCE_SECONDS, _REMINDER_SECONDS = 10, 10
_announced_at: dict[Record | None, float] = {}


class Connection:
    def __init__(self, chosen: Caller, stack: ExitStack) -> None:
        self.data = DataDir.locate(chosen.home)
        self.remote = settings.load(self.data.settings).remote
        self._chosen, self._stack = chosen, stack
        self._in_process = chosen.no_daemon
        self._announced = self._only_reads = self.remote.is_set and not self.remote.ingest
        self._channels: dict[str, Channel] = {}

    @property
    def command(self) -> str:
        """How to run another command on the same archive."""
        moved = self._chosen.home and self._chosen.home != os.environ.get("THREADLINE_HOME")
        return f"threadline --home {shlex.quote(str(self.data.path))}" if moved else "threadline"

    @property
    def caller(self) -> Caller:
        return self._chosen

    @property
    def asking(self) -> list[str]:
        return self._chosen.asking

    @property
    def host(self) -> str:
        """This machine's id in the archive. Empty for a local archive that no worker has opened."""
        return self.remote.host_id or self.data.host_id() or "(unknown)" * self.remote.is_set

    def require_local(self, doing: str) -> None:
        if self.remote.is_set:
            raise usage(
                f"{doing} on the archive's own machine, and this archive is remote.",
                "Run the command there.",
            )

    def ingest(self) -> IngestServiceStub:
        return IngestServiceStub(_Reconnecting(self, "ingest"))  # type: ignore[call-overload,no-any-return]

    def continuity(self) -> "ContinuityServiceStub":
        from threadline.v1.continuity_pb2_grpc import ContinuityServiceStub

        self._announce()
        return ContinuityServiceStub(_Reconnecting(self, "continuity"))  # type: ignore[call-overload,no-any-return]

    def refresh(
        self, providers: Iterable[str] = (), patience: float | None = None, trusting: bool = False
    ) -> list[Notice]:
        """Wait until the archive has what the agents have written. Where it cannot, the work goes
        on and says so.

        After `patience` seconds the worker goes on alone. `trusting` takes a watcher's word, which
        lags a moment.
        """
        from gateway_cli.terminal.progress import follow

        if self._only_reads:
            return []
        request = ingest_pb2.ScanRequest(
            environment=locations.client_environment(), providers=providers, quiet=True
        )
        try:
            # A connection of its own, so that a worker inside this command lets go of the archive
            # at once.
            with connect(self._chosen) as scanning:
                if patience is None or self._in_process:
                    follow(scanning.ingest().Scan(request))
                else:
                    request.background, due = patience <= 0, time.monotonic() + patience
                    request.unless_current = trusting
                    next(
                        filter(lambda _: time.monotonic() > due, scanning.ingest().Scan(request)),
                        None,
                    )
        except Exception as fault:
            return [
                Notice(
                    kind="not_refreshed",
                    message=f"The sessions could not be refreshed: {explain(fault)}",
                )
            ]
        self._announced = True
        return []

    def search(self, announce: bool = True) -> SearchServiceStub:
        if announce:
            self._announce()
        return SearchServiceStub(_Reconnecting(self, "search"))  # type: ignore[call-overload,no-any-return]

    def has_worker(self) -> bool:
        if self._only_reads:
            return True  # The archive has its own.
        self._start(["ingest"])
        return not self._in_process

    def channel(self, name: str, again: bool) -> Channel:
        """The record is trusted until a call fails, so a warm command makes no probe."""
        if self.remote.is_set and (name != "ingest" or self._only_reads):
            if name not in self._channels:
                far = self._channels[name] = RemoteChannel.to(
                    name, self.remote, self._chosen.raw, self._chosen.confined
                )
                self._stack.callback(far.close)
        elif again or name not in self._channels:
            remote = None if again else self._dial(name)
            if not remote:
                self._start([name])
            self._channels[name] = remote or self._dial(name) or self._local(name)
        return self._channels[name]

    def _announce(self) -> None:
        """Have the worker running and knowing this caller's agents.

        Reading goes on without it if need be.
        """
        if self._announced or "ingest" in self._channels:
            return
        self._announced = True
        worker = None if self._in_process else Slot(self.data, "ingest").record()
        if worker is None or worker not in _announced_at:
            self._announce_now()
        elif time.monotonic() - _announced_at[worker] > _REMINDER_SECONDS:
            # It knows this process's agents, and needs only keeping alive.
            _announced_at[worker] = time.monotonic()
            threading.Thread(target=_remind, args=(self._chosen,), daemon=True).start()

    def _announce_now(self) -> None:
        request = ingest_pb2.AnnounceRequest(environment=locations.client_environment())
        for again in (False, True):
            if again:
                self._start([])
            if channel := self._dial("ingest"):
                try:
                    IngestServiceStub(channel).Announce(request, timeout=_ANNOUNCE_SECONDS)  # type: ignore[call-overload]
                except Unresponsive:
                    pass  # The reminders go on trying, and no later call waits for them.
                except ThreadlineError:
                    continue
                _announced_at[Slot(self.data, "ingest").record()] = time.monotonic()
                return

    def _start(self, needed: list[str]) -> None:
        if not self._in_process:
            from gateway_cli.services import daemons

            try:
                daemons.start(self.data, needed, wanted=local_services(self.data))
            except daemons.CannotStart:
                self._in_process = True

    def _dial(self, name: str) -> RemoteChannel | None:
        record = None if self._in_process else Slot(self.data, name).record()
        if not (record and record.address) or (record.on_demand and not record.fits(self.remote)):
            return None
        if name == "search":  # The others have endless streams, which closing the channel ends.
            return self._stack.enter_context(kept_channels.borrow(record, self._chosen))
        channel = RemoteChannel(
            record.address, record.token, self._chosen.raw, self._chosen.confined
        )
        self._stack.callback(channel.close)
        return channel

    def _local(self, name: str) -> LocalChannel:
        from gateway_cli.services import composition

        raw, confined = self._chosen.raw, self._chosen.confined
        if name == "search":
            return LocalChannel(composition.local_search(self.data), raw, confined)
        if name == "continuity":
            return LocalChannel(
                composition.local_continuity(self.data, no_daemon=True), raw, confined
            )
        return LocalChannel(self._stack.enter_context(composition.local_ingest(self.data)), raw)


class _Reconnecting:
    """Repeats a call once when the service had idled out or was killed, unless it might then write
    twice.
    """

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection, self._name = connection, name

    def unary_unary(self, method: str, **codecs: Any) -> Callable[[Any], Any]:
        def call(request: Any) -> Any:
            try:
                return self._connection.channel(self._name, again=False).unary_unary(
                    method, **codecs
                )(request)
            except Unresponsive:
                raise
            except Unreachable as gone:
                from threadline.rpc.access import only_reads

                if gone.began and not only_reads(method, request):
                    gone.fix = "It may have been done. Look before you run the command again."
                    raise
            return self._connection.channel(self._name, again=True).unary_unary(method, **codecs)(
                request
            )

        return call

    def unary_stream(self, method: str, **codecs: Any) -> Callable[[Any], Iterator[Any]]:
        def call(request: Any) -> Iterator[Any]:
            try:
                replies = self._connection.channel(self._name, again=False).unary_stream(
                    method, **codecs
                )(request)
                first = next(replies, None)
            except Unresponsive:
                raise
            except Unreachable:
                replies = self._connection.channel(self._name, again=True).unary_stream(
                    method, **codecs
                )(request)
                first = next(replies, None)
            if first is not None:
                yield first
                yield from replies

        return call


@contextmanager
def connect(chosen: "Context | Caller") -> Iterator[Connection]:
    with ExitStack() as stack:
        connection = Connection(chosen if isinstance(chosen, Caller) else chosen.obj, stack)
        # Only in a person's own command: to a confined caller, a session that stays may look
        # forgotten.
        is_own = not isinstance(chosen, Caller) and chosen.obj.raw and not chosen.obj.confined
        if is_own and os.path.exists(connection.data.forgetting):  # noqa: PTH110 (pathlib raises when access is denied)
            from gateway_cli.operations import derived

            derived.finish_interrupted(connection)
        yield connection


def _remind(caller: Caller) -> None:
    with suppress(Exception), connect(caller) as connection:
        connection._announce_now()


def recent_sessions(home: str | None, start: str) -> list[tuple[str, str]]:
    """Ids and titles for shell completion, which starts no service and must never fail."""
    with suppress(Exception), connect(Caller(home, no_daemon=True)) as connection:
        sessions = (
            connection.search().ListSessions(search_pb2.ListSessionsRequest(limit=200)).sessions
        )
        names = [
            (s.native_id if s.native_id.startswith(start) else s.id, s.title) for s in sessions
        ]
        return [(name, title) for name, title in names if name.startswith(start)]
    return []
