"""What the generated stubs call through: a socket, or a servicer in this process.

Both raise ThreadlineError, so a caller need not know which it has.
"""

from collections.abc import Callable, Iterator
from typing import Any

import grpc

from threadline.errors import ThreadlineError
from threadline.rpc import ERROR_KEY, RAW_SCOPE, REPO_KEY
from threadline.v1 import history_pb2

_OPTIONS = [
    # http_proxy would otherwise capture loopback addresses.
    ("grpc.enable_http_proxy", 0),
    # Otherwise a new channel inherits the back-off of one that found the address dead.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.max_receive_message_length", -1),
]
Metadata = tuple[tuple[str, str | bytes], ...]


class Unreachable(ThreadlineError):
    def __init__(self) -> None:
        fix = "Run the command again; `threadline services status` shows what is running."
        super().__init__("unreachable", "The service went away before it answered.", fix)


def dial(address: str) -> grpc.Channel:
    return grpc.insecure_channel(address, options=_OPTIONS)


class RemoteChannel:
    def __init__(self, address: str, token: str = "", raw: bool = False, confined: bytes = b"") -> None:
        self._channel = dial(address)
        self._metadata = _scope(raw, confined)
        if token:
            self._metadata += (("authorization", f"Bearer {token}"),)

    def unary_unary(self, method: str, **codecs: Any) -> Callable[..., Any]:
        def call(request: Any, timeout: float | None = None) -> Any:
            try:
                return self._channel.unary_unary(method, **codecs)(request, timeout, self._metadata)
            except grpc.RpcError as error:
                raise _translated(error) from None

        return call

    def unary_stream(self, method: str, **codecs: Any) -> Callable[..., Any]:
        def call(request: Any) -> Iterator[Any]:
            try:
                yield from self._channel.unary_stream(method, **codecs)(request, None, self._metadata)
            except grpc.RpcError as error:
                raise _translated(error) from None

        return call

    def is_healthy(self, timeout: float) -> bool:
        """Whether the standard health check answers SERVING. Raw bytes spare the CLI an import."""
        try:
            return bool(self.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout) == b"\x08\x01")
        except ThreadlineError:
            return False

    def close(self) -> None:
        self._channel.close()


class LocalChannel:
    """Stands in for the channel and for the servicer's context."""

    def __init__(self, servicer: object, raw: bool = False, confined: bytes = b"") -> None:
        self._servicer = servicer
        self._metadata = _scope(raw, confined)

    def unary_unary(self, method: str, **codecs: Any) -> Callable[..., Any]:
        return lambda request, timeout=None: getattr(self._servicer, method.rpartition("/")[2])(request, self)

    unary_stream = unary_unary

    def invocation_metadata(self) -> Metadata:
        return self._metadata

    def is_active(self) -> bool:
        return True


def check_scope(context: grpc.ServicerContext, raw: bool) -> bool:
    has_scope = RAW_SCOPE in [tuple(pair) for pair in context.invocation_metadata()]
    if raw and not has_scope:
        fix = "Send the metadata `threadline-scope: raw`, or use the command line's --no-redact."
        raise ThreadlineError("forbidden", "Unmasked text needs the raw scope.", fix)
    return has_scope


def confinement(context: grpc.ServicerContext) -> bytes:
    values = (value for key, value in context.invocation_metadata() if key == REPO_KEY)
    return next((value for value in values if isinstance(value, bytes)), b"")


def _scope(raw: bool, confined: bytes) -> Metadata:
    return (*[RAW_SCOPE] * raw, *[(REPO_KEY, confined)] * bool(confined))


def _translated(error: grpc.RpcError) -> ThreadlineError:
    for key, value in error.trailing_metadata() or ():  # type: ignore[misc]
        if key == ERROR_KEY:  # type: ignore[has-type]
            details = history_pb2.Error.FromString(value)  # type: ignore[has-type]
            return ThreadlineError(details.kind, details.message, details.fix, details.candidates)
    if error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED):
        return Unreachable()
    fix = "Run `threadline services stop`, then the command again."
    return ThreadlineError("rpc", f"The call failed: {error.details()}", fix)
