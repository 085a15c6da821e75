"""Serves a servicer with health checking, reflection, token checks and readable errors."""

import hmac
import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from threadline import __version__
from threadline.errors import ThreadlineError, explain
from threadline.rpc import ERROR_KEY, RAW_SCOPE, VERSION_KEY
from threadline.v1 import history_pb2, lifecycle_pb2, lifecycle_pb2_grpc

log = logging.getLogger(__name__)

_THREADS = 64
_STATUS = {
    "usage": grpc.StatusCode.INVALID_ARGUMENT,
    "ambiguous": grpc.StatusCode.INVALID_ARGUMENT,
    "not_found": grpc.StatusCode.NOT_FOUND,
    "unauthenticated": grpc.StatusCode.UNAUTHENTICATED,
    "forbidden": grpc.StatusCode.PERMISSION_DENIED,
    "internal": grpc.StatusCode.INTERNAL,
}


class Server:
    def __init__(self, service_name: str, address: str, token: str) -> None:
        self.stop_requested = threading.Event()
        self._guard = _Guard(token, private=address.startswith("unix:"))
        # Without this option a second server would silently share the port.
        options = [("grpc.so_reuseport", 0)]
        self.grpc = grpc.server(ThreadPoolExecutor(_THREADS), interceptors=[self._guard], options=options)
        self._health = health.HealthServicer()
        self._health.set(service_name, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self.grpc)
        lifecycle_pb2_grpc.add_LifecycleServiceServicer_to_server(_Lifecycle(self.stop_requested), self.grpc)
        names = [service_name, "threadline.v1.LifecycleService", health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, self.grpc)
        try:
            port = self.grpc.add_insecure_port(address)
        except RuntimeError:
            fix = "Choose a free address, such as 127.0.0.1:0."
            raise ThreadlineError("cannot_listen", f"Cannot listen on {address}.", fix) from None
        self.address = address if address.startswith("unix:") else f"{address.rpartition(':')[0]}:{port}"

    @property
    def idle_seconds(self) -> float:
        return 0 if self._guard.active else time.monotonic() - self._guard.last_call

    def stop(self) -> None:
        self._health.enter_graceful_shutdown()
        self.grpc.stop(grace=1).wait()


class _Lifecycle(lifecycle_pb2_grpc.LifecycleServiceServicer):
    def __init__(self, stop_requested: threading.Event) -> None:
        self._stop_requested = stop_requested

    def Stop(self, request: lifecycle_pb2.StopRequest, context: grpc.ServicerContext) -> lifecycle_pb2.StopResponse:
        self._stop_requested.set()
        return lifecycle_pb2.StopResponse()


class _Guard(grpc.ServerInterceptor):
    def __init__(self, token: str, private: bool) -> None:
        self._token, self._private = token, private
        self._lock = threading.Lock()
        self.active = 0
        self.last_call = time.monotonic()

    def intercept_service(self, continuation: Callable[[Any], Any], details: grpc.HandlerCallDetails) -> Any:
        handler = continuation(details)
        if handler is None or not details.method.startswith("/threadline."):
            return handler

        def unary(request: Any, context: grpc.ServicerContext) -> Any:
            with self._call(context):
                return handler.unary_unary(request, context)

        def streaming(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
            with self._call(context):
                yield from handler.unary_stream(request, context)

        codecs = (handler.request_deserializer, handler.response_serializer)
        if handler.response_streaming:
            return grpc.unary_stream_rpc_method_handler(streaming, *codecs)
        return grpc.unary_unary_rpc_method_handler(unary, *codecs)

    @contextmanager
    def _call(self, context: grpc.ServicerContext) -> Iterator[None]:
        with self._lock:
            self.active += 1
        try:
            context.send_initial_metadata(((VERSION_KEY, __version__),))
            self._authorize([tuple(pair) for pair in context.invocation_metadata()])
            yield
        except Exception as fault:
            error = explain(fault)
            if error.kind == "internal":
                log.exception("A call failed")
            details = history_pb2.Error(
                kind=error.kind, message=error.message, fix=error.fix, candidates=error.candidates
            )
            context.set_trailing_metadata(((ERROR_KEY, details.SerializeToString()),))
            context.abort(_STATUS.get(error.kind, grpc.StatusCode.FAILED_PRECONDITION), error.message[:500])
        finally:
            with self._lock:
                self.active -= 1
                self.last_call = time.monotonic()

    def _authorize(self, metadata: list[tuple[Any, ...]]) -> None:
        offered = next((str(value) for key, value in metadata if key == "authorization"), "")
        if self._token and not hmac.compare_digest(offered.encode(), f"Bearer {self._token}".encode()):
            fix = "Send the metadata `authorization: Bearer TOKEN`."
            raise ThreadlineError("unauthenticated", "The token is missing or wrong.", fix)
        if RAW_SCOPE in metadata and not (self._token or self._private):
            message = "A port without a token is open to every local user, so it gives no unmasked text."
            raise ThreadlineError("forbidden", message, "Start the service with THREADLINE_TOKEN set.")
