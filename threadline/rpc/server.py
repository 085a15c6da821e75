"""Serves a servicer with health checking, reflection, token checks and readable errors."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from threadline import __version__
from threadline.errors import ThreadlineError, explain
from threadline.rpc import ERROR_KEY, RAW_SCOPE, VERSION_KEY, deadlines
from threadline.rpc.access import OPEN, Access, require_reading
from threadline.system.logs import fields
from threadline.v1 import history_pb2, lifecycle_pb2, lifecycle_pb2_grpc

log = logging.getLogger(__name__)

_THREADS = 64
_GRACE_SECONDS = 10
_STATUS = {
    "usage": grpc.StatusCode.INVALID_ARGUMENT,
    "ambiguous": grpc.StatusCode.INVALID_ARGUMENT,
    "not_found": grpc.StatusCode.NOT_FOUND,
    "unauthenticated": grpc.StatusCode.UNAUTHENTICATED,
    "forbidden": grpc.StatusCode.PERMISSION_DENIED,
    "internal": grpc.StatusCode.INTERNAL,
}


class Server:
    def __init__(self, service_name: str, address: str, access: Access) -> None:
        self.stop_requested = threading.Event()
        self._guard = _Guard(access)
        # Without the first option a second server would silently share the port.
        options = [("grpc.so_reuseport", 0), *deadlines.ALLOW_PINGS]
        # A client may drop off the network in the middle of a call.
        if not address.startswith("unix:"):
            options += deadlines.pings(is_far=True)
        self.grpc = grpc.server(
            ThreadPoolExecutor(_THREADS), interceptors=[self._guard], options=options
        )
        self._health = health.HealthServicer()
        self._health.set(service_name, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self.grpc)
        lifecycle_pb2_grpc.add_LifecycleServiceServicer_to_server(
            _Lifecycle(self.stop_requested), self.grpc
        )
        self.names = [
            service_name,
            "threadline.v1.LifecycleService",
            health.SERVICE_NAME,
            reflection.SERVICE_NAME,
        ]
        self.address = self.listen(address, access)

    def start(self) -> None:
        reflection.enable_server_reflection(self.names, self.grpc)
        self.grpc.start()

    def listen(self, address: str, access: Access) -> str:
        """Returns the address with the port that it got."""
        if not (address.startswith("unix:") or access.has_tokens):
            raise ThreadlineError(
                "cannot_listen", f"Every local user can reach {address}.", "Set THREADLINE_TOKEN."
            )
        try:
            if access.key:
                credentials = grpc.ssl_server_credentials([(access.key, access.certificate)])
                port = self.grpc.add_secure_port(address, credentials)
            else:
                port = self.grpc.add_insecure_port(address)
        except RuntimeError:
            fix = "Choose a free address, such as 127.0.0.1:0."
            if access.key:
                fix += " Check that the certificate and the key are a pair, in PEM."
            raise ThreadlineError("cannot_listen", f"Cannot listen on {address}.", fix) from None
        return address if address.startswith("unix:") else f"{address.rpartition(':')[0]}:{port}"

    @property
    def idle_seconds(self) -> float:
        return 0 if self._guard.active else time.monotonic() - self._guard.last_call

    def stop(self) -> None:
        """Refuses new calls, and lets those in progress end."""
        self._health.enter_graceful_shutdown()
        self.grpc.stop(grace=_GRACE_SECONDS).wait()


class _Lifecycle(lifecycle_pb2_grpc.LifecycleServiceServicer):
    def __init__(self, stop_requested: threading.Event) -> None:
        self._stop_requested = stop_requested

    def Stop(
        self, request: lifecycle_pb2.StopRequest, context: grpc.ServicerContext
    ) -> lifecycle_pb2.StopResponse:
        self._stop_requested.set()
        return lifecycle_pb2.StopResponse()


class _Guard(grpc.ServerInterceptor):
    def __init__(self, access: Access) -> None:
        self._access = access
        self._lock = threading.Lock()
        self.active = 0
        self.last_call = time.monotonic()

    def intercept_service(
        self, continuation: Callable[[Any], Any], details: grpc.HandlerCallDetails
    ) -> Any:
        handler, method = continuation(details), details.method
        if handler is None or method == OPEN:
            return handler
        shape = "_".join(
            "stream" if one else "unary"
            for one in (handler.request_streaming, handler.response_streaming)
        )
        answer = getattr(handler, shape)
        make = getattr(grpc, f"{shape}_rpc_method_handler")
        try:
            may_write = self._authorize(
                method, [tuple(pair) for pair in details.invocation_metadata]
            )
        except ThreadlineError as error:
            # Taken as a stream, so that a stranger's request is neither awaited nor parsed.
            return grpc.stream_stream_rpc_method_handler(partial(_refuse, method, error))
        if not method.startswith("/threadline."):
            return handler

        def answer_as_allowed(request: Any, context: grpc.ServicerContext) -> Any:
            if may_write:
                return answer(request, context)
            require_reading(method, request)
            return answer(request, _WithoutRawScope(context))

        def unary(request: Any, context: grpc.ServicerContext) -> Any:
            with self._call(method, context):
                return answer_as_allowed(request, context)

        def streaming(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
            with self._call(method, context):
                yield from answer_as_allowed(request, context)

        codecs = (handler.request_deserializer, handler.response_serializer)
        return make(streaming if handler.response_streaming else unary, *codecs)

    @contextmanager
    def _call(self, method: str, context: grpc.ServicerContext) -> Iterator[None]:
        began, outcome = time.monotonic(), "ok"
        with self._lock:
            self.active += 1
        try:
            context.send_initial_metadata(((VERSION_KEY, __version__),))
            yield
        except grpc.RpcError:
            outcome = "hung_up"
            raise
        except Exception as fault:
            error = explain(fault)
            outcome = error.kind
            if error.kind == "internal":
                log.exception("A call failed", extra=fields(method=method))
            _abort(context, error)
        finally:
            with self._lock:
                self.active -= 1
                self.last_call = time.monotonic()
            log.info(
                "call",
                extra=fields(
                    method=method, outcome=outcome, ms=round(1000 * (self.last_call - began))
                ),
            )

    def _authorize(self, method: str, metadata: list[tuple[Any, ...]]) -> bool:
        """Whether the caller may do everything."""
        offered = next((str(value) for key, value in metadata if key == "authorization"), "")
        return self._access.admit(method, offered)


class _WithoutRawScope:
    def __init__(self, context: grpc.ServicerContext) -> None:
        self._context = context

    def invocation_metadata(self) -> list[Any]:
        return [pair for pair in self._context.invocation_metadata() if tuple(pair) != RAW_SCOPE]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)


def _refuse(
    method: str, error: ThreadlineError, requests: object, context: grpc.ServicerContext
) -> None:
    log.warning("refused", extra=fields(method=method, outcome=error.kind, peer=context.peer()))
    _abort(context, error)


def _abort(context: grpc.ServicerContext, error: ThreadlineError) -> None:
    """Ends a call with an error.

    gRPC drops a reply with over 8 KB of metadata, and an error may repeat an argument of any
    length.
    """
    details = history_pb2.Error(
        kind=error.kind, message=_cut(error.message, 1500), fix=_cut(error.fix, 1000)
    )
    room = 3000
    for candidate, whole in zip(error.candidates, error.titles, strict=True):
        title = _cut(whole, 200)
        if (room := room - len((candidate + title).encode(errors="replace"))) >= 0:
            details.candidates.append(candidate)
            details.titles.append(title)
    context.set_trailing_metadata(((ERROR_KEY, details.SerializeToString()),))
    context.abort(
        _STATUS.get(error.kind, grpc.StatusCode.FAILED_PRECONDITION), _cut(error.message, 300)
    )


def _cut(text: str, most_bytes: int) -> str:
    data = text.encode(errors="replace")
    kept = data[:most_bytes].decode(errors="ignore")
    return f"{kept}…" if len(data) > most_bytes else kept
