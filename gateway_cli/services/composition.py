"""The one module that knows the service packages: it serves them, or wires them into
this process.
"""

import json
import logging
import os
import secrets
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from gateway_cli.services import port_token
from gateway_cli.services.slots import Slot
from threadline import __version__
from threadline.config import settings
from threadline.config.data_dir import DataDir, write_atomically
from threadline.errors import ThreadlineError, explain
from threadline.system import logs
from threadline.system.memory import return_large_blocks

if TYPE_CHECKING:
    from ingest_worker.fleet.host_servicer import HostServicer
    from ingest_worker.servicer import IngestServicer
    from threadline.rpc.access import Access
    from threadline.rpc.server import Server

log = logging.getLogger(__name__)

_TICK_SECONDS = 1.0


def local_search(data: DataDir) -> object:
    from search_service.servicer import SearchServicer

    return SearchServicer(data)


def local_continuity(data: DataDir, no_daemon: bool) -> object:
    from continuity_service.servicer import ContinuityServicer
    from gateway_cli.services.caller import Caller
    from gateway_cli.services.channels import Channels
    from gateway_cli.services.retries import RetryingChannel
    from threadline.rpc.channels import LocalChannel
    from threadline.v1.search_pb2_grpc import SearchServiceStub

    @contextmanager
    def open_search(confined: bytes, raw: bool, asking: list[str]) -> Iterator[SearchServiceStub]:
        caller = Caller(str(data.path), no_daemon, raw, confined)
        with ExitStack() as stack:
            channels = Channels(
                caller, stack, lambda _: LocalChannel(local_search(data), raw, confined)
            )
            yield SearchServiceStub(RetryingChannel(channels, "search", asking))  # type: ignore[call-overload]

    return ContinuityServicer(data, open_search)


@contextmanager
def local_ingest(data: DataDir) -> Iterator[object]:
    slot = Slot(data, "ingest")
    with slot.take():
        slot.publish()
        logs.start("ingest", logs.LogFile(slot.log_file))
        servicer = _ingest_servicer(data)
        try:
            servicer.start(resident=False)
            yield servicer
        finally:
            servicer.stop()


def serve(
    data: DataDir, name: str, listen: str | None, on_demand: bool, tls: tuple[str, str] = ("", "")
) -> None:
    """Run one service until it is told to stop. One started on demand also stops when idle."""
    from threadline.rpc.access import Access

    slot = Slot(data, name)
    logs.start(name, logging.StreamHandler(), "info")
    if on_demand and "THREADLINE_LOG_LEVEL" not in os.environ:
        # A line for every call would only fill the disk.
        logging.getLogger("threadline.rpc").setLevel(logging.WARNING)
    try:
        with ExitStack() as stack:
            # A token in the environment of a private socket is the one for some remote archive.
            access = Access.configured(*tls) if listen else Access()
            address = _checked(listen, access) if listen else None
            stack.enter_context(slot.take(patience=3))
            address = address or slot.default_address()
            is_port, about = not address.startswith("unix:"), {}
            if listen and is_port and not access.has_tokens:
                access = access._replace(tokens=(port_token.stored(data),))
                about["token_file"] = str(port_token.path_of(data))
            # This machine's own commands find their token in the private record.
            if is_port or access.has_tokens:
                access = access._replace(tokens=(secrets.token_urlsafe(), *access.tokens))
            server, near_address, last_work = _start(stack, slot, address, access)
            _on_signals(server.stop_requested.set)
            slot.publish(near_address, next(iter(access.tokens), ""), on_demand)
            stack.callback(slot.record_file.unlink, missing_ok=True)
            about |= {"address": server.address, "version": __version__}
            log.info("listening", extra=logs.fields(tls=bool(access.key), **about))
            while not server.stop_requested.wait(_TICK_SECONDS):
                if on_demand and (
                    not slot.record_file.exists() or _has_idled(data, server, last_work())
                ):
                    break
        log.info("stopped")
    except Exception as fault:
        error = explain(fault)
        if on_demand:
            with suppress(OSError):
                write_atomically(
                    slot.failure_file, json.dumps([error.kind, error.message, error.fix]).encode()
                )
        raise


def serve_parser(data: DataDir) -> None:
    """Take jobs from this host's queue until told to stop. Any number can run."""
    from ingest_worker.fleet.courier import Courier
    from ingest_worker.jobs.helper import Helper

    logs.start("parser", logging.StreamHandler(), "info")
    data.create()
    parser = Courier(data) if settings.load(data.settings).remote.ingest else Helper(data)
    _on_signals(parser.stopping.set)
    parser.start()
    log.info("taking jobs", extra=logs.fields(version=__version__))
    while not parser.stopping.wait(_TICK_SECONDS):
        pass
    parser.stop()
    log.info("stopped")


def _ingest_servicer(data: DataDir) -> "IngestServicer | HostServicer":
    if settings.load(data.settings).remote.ingest:
        from ingest_worker.fleet.host_servicer import HostServicer

        return HostServicer(data)
    from ingest_worker.servicer import IngestServicer

    return IngestServicer(data)


def _start(
    stack: ExitStack, slot: Slot, address: str, access: "Access"
) -> tuple["Server", str, Callable[[], float]]:
    """The server, its address for this machine's commands, and when it last did work that no call
    asked for.
    """
    from threadline.rpc.server import Server
    from threadline.v1 import continuity_pb2_grpc, search_pb2_grpc

    name, data = slot.name, slot.data
    if name == "ingest":
        # Before gRPC starts its threads, after which the number of arenas is fixed.
        return_large_blocks()
    server = Server(f"threadline.v1.{name.title()}Service", address, access)
    near_address = (
        server.listen(slot.default_address(), access._replace(key=b""))
        if access.key
        else server.address
    )
    if name == "ingest":
        ingest = _ingest_servicer(data)
        stack.callback(ingest.stop)
        ingest.start(resident=True)
        ingest.add_to(server)
        threading.Thread(target=_stop_with, args=(ingest.stopping, server), daemon=True).start()
    elif name == "continuity":
        continuity = local_continuity(data, no_daemon=False)
        continuity_pb2_grpc.add_ContinuityServiceServicer_to_server(continuity, server.grpc)  # type: ignore[arg-type]
    else:
        search_pb2_grpc.add_SearchServiceServicer_to_server(local_search(data), server.grpc)  # type: ignore[arg-type]
    server.start()
    stack.callback(server.stop)
    if name == "ingest":
        # Scans and watches would outlast the server's patience, so they are told first.
        stack.callback(ingest.stopping.set)
    return server, near_address, lambda: ingest.last_work if name == "ingest" else 0


def _stop_with(stopping: threading.Event, server: "Server") -> None:
    """End the server of a worker that stops by itself, so that the next command starts another."""
    stopping.wait()
    server.stop_requested.set()


def _on_signals(stop: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop())


def _has_idled(data: DataDir, server: "Server", last_work: float) -> bool:
    try:
        allowed = settings.load(data.settings).idle_seconds
    except (ThreadlineError, OSError):
        allowed = settings.Settings().idle_seconds
    return 0 < allowed <= min(server.idle_seconds, time.monotonic() - last_work)


def _checked(address: str, access: "Access") -> str:
    access.check_address(address)
    if address.startswith("unix:"):
        from threadline.rpc.channels import RemoteChannel

        # gRPC would silently take over a socket that is in use.
        if RemoteChannel(address).is_healthy(timeout=1):
            raise ThreadlineError("cannot_listen", f"{address} is in use.", "Choose another path.")
        if sys.platform != "win32":
            os.umask(0o077)
    return address
