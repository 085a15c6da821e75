"""The one module that knows the service packages: it serves them, or wires them into this process."""

import ipaddress
import json
import logging
import os
import secrets
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from gateway_cli import output
from gateway_cli.registry import Slot
from threadline import settings
from threadline.data_dir import DataDir, write_atomically
from threadline.errors import ThreadlineError, explain, usage

if TYPE_CHECKING:
    from threadline.rpc.server import Server
    from threadline.v1.search_pb2_grpc import SearchServiceStub

_TICK_SECONDS = 0.5


def local_search(data: DataDir) -> object:
    from search_service.servicer import SearchServicer

    return SearchServicer(data)


def local_continuity(data: DataDir, no_daemon: bool) -> object:
    from continuity_service.servicer import ContinuityServicer
    from gateway_cli.caller import Caller
    from gateway_cli.connection import connect

    @contextmanager
    def open_search(confined: bytes, raw: bool) -> Iterator["SearchServiceStub"]:
        with connect(Caller(str(data.path), no_daemon, raw, confined)) as connection:
            yield connection.search(announce=False)

    return ContinuityServicer(data, open_search)


@contextmanager
def local_ingest(data: DataDir) -> Iterator[object]:
    from ingest_worker.servicer import IngestServicer

    slot = Slot(data, "ingest")
    with slot.take():
        slot.publish()
        _log_to(logging.FileHandler(slot.log_file, encoding="utf-8", delay=True))
        servicer = IngestServicer(data)
        try:
            servicer.start(resident=False)
            yield servicer
        finally:
            servicer.stop()


def serve(data: DataDir, name: str, listen: str | None, on_demand: bool) -> None:
    """Run one service until it is told to stop. One started on demand also stops when idle."""
    slot = Slot(data, name)
    _log_to(logging.StreamHandler())
    try:
        with ExitStack() as stack:
            address = _checked(listen) if listen else None
            stack.enter_context(slot.take(patience=3))
            address = address or slot.default_address()
            token = os.environ.get("THREADLINE_TOKEN", "")
            if not (token or listen or address.startswith("unix:")):
                token = secrets.token_urlsafe()
            server, last_work = _start(stack, data, name, address, token)
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, lambda *_: server.stop_requested.set())
            slot.publish(server.address, token, on_demand)
            stack.callback(slot.record_file.unlink, missing_ok=True)
            output.note(f"The {name} service is listening on {server.address}")
            while not server.stop_requested.wait(_TICK_SECONDS):
                if on_demand and (not slot.record_file.exists() or _has_idled(data, server, last_work())):
                    break
    except Exception as fault:
        error = explain(fault)
        if on_demand:
            with suppress(OSError):
                write_atomically(slot.failure_file, json.dumps([error.kind, error.message, error.fix]).encode())
        raise


def _start(
    stack: ExitStack, data: DataDir, name: str, address: str, token: str
) -> tuple["Server", Callable[[], float]]:
    """The server, and when it last did work that no call asked for."""
    from threadline.rpc.server import Server
    from threadline.v1 import continuity_pb2_grpc, ingest_pb2_grpc, search_pb2_grpc

    server = Server(f"threadline.v1.{name.title()}Service", address, token)
    if name == "ingest":
        from ingest_worker.servicer import IngestServicer

        ingest = IngestServicer(data)
        stack.callback(ingest.stop)
        ingest.start(resident=True)
        ingest_pb2_grpc.add_IngestServiceServicer_to_server(ingest, server.grpc)
    elif name == "continuity":
        continuity = local_continuity(data, no_daemon=False)
        continuity_pb2_grpc.add_ContinuityServiceServicer_to_server(continuity, server.grpc)  # type: ignore[arg-type]
    else:
        search_pb2_grpc.add_SearchServiceServicer_to_server(local_search(data), server.grpc)  # type: ignore[arg-type]
    server.grpc.start()
    stack.callback(server.stop)
    return server, lambda: ingest.last_work if name == "ingest" else 0


def _has_idled(data: DataDir, server: "Server", last_work: float) -> bool:
    try:
        allowed = settings.load(data.settings).idle_seconds
    except (ThreadlineError, OSError):
        allowed = settings.Settings().idle_seconds
    return 0 < allowed <= min(server.idle_seconds, time.monotonic() - last_work)


def _checked(address: str) -> str:
    if address.startswith("unix:"):
        from threadline.rpc.channels import RemoteChannel

        # gRPC would silently take over a socket that is in use.
        if RemoteChannel(address).is_healthy(timeout=1):
            raise ThreadlineError("cannot_listen", f"{address} is in use.", "Choose another path.")
        if sys.platform != "win32":
            os.umask(0o077)
        return address
    host, _, port = address.rpartition(":")
    with suppress(ValueError):
        if 0 <= int(port) < 65_536 and (host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback):
            return address
    fix = "The services have no TLS, so they stay on this machine: give 127.0.0.1:PORT or unix:PATH."
    raise usage(f"--listen cannot use {address!r}.", fix)


def _log_to(handler: logging.Handler) -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(name)s %(message)s", handlers=[handler])
