"""What the generated stubs call through: a socket, or a servicer in this process.

Both raise ThreadlineError, so a caller need not know which it has.
"""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from itertools import zip_longest
from typing import Any

import grpc

from threadline.config.remote import Remote, read, stays_here
from threadline.errors import ThreadlineError, usage
from threadline.rpc import ASKING_KEY, ERROR_KEY, RAW_SCOPE, REPO_KEY, VERSION_KEY, deadlines
from threadline.v1 import history_pb2

_OPTIONS = [
    # http_proxy would otherwise capture loopback addresses.
    ("grpc.enable_http_proxy", 0),
    # Otherwise a new channel inherits the back-off of one that found the address dead.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.max_receive_message_length", -1),
]
_QUICK_RETRY = ("grpc.max_reconnect_backoff_ms", 2000)
# gRPC refuses a call with over 8 KB of metadata.
_LONGEST_ID = 300
Metadata = tuple[tuple[str, str | bytes], ...]


class Unreachable(ThreadlineError):
    def __init__(self, far_address: str = "", reason: str = "") -> None:
        message = "The service went away before it answered."
        fix = "Run the command again; `threadline services status` shows what is running."
        if far_address:
            message = (
                f"The service at {far_address} cannot be reached:"
                f" {reason.rpartition('last error: ')[2]}"
            )
            fix = (
                "Check the address, that the service runs, and that `remote.tls_ca` names"
                " its certificate."
            )
        super().__init__("unreachable", message, fix)
        self.began = False
        """The service had taken up the call, so it may have been carried out."""


class Unresponsive(Unreachable):
    """A call got no answer in time.

    The service is there and says nothing, so asking again would only double the wait.
    """

    def __init__(self, method: str, request: Any, far_address: str) -> None:
        from threadline.rpc.access import only_reads

        name = method.split("/")[1].rpartition(".")[2].removesuffix("Service").lower()
        message = f"The {name} service did not answer in time. It may be paused or stuck."
        fix = "Run `threadline services stop`, then the command again."
        if far_address:
            message = f"The service at {far_address} did not answer in time."
            fix = "Check the network and that the service runs, then run the command again."
        if not (only_reads(method, request) or method.endswith("/Watch")):
            message += " What was asked may have been done, or may be done when it wakes."
            fix += " Look first, so as not to do it twice."
        ThreadlineError.__init__(self, "unreachable", message, fix)
        self.began = True


def _dial(address: str, tls_ca: str = "") -> grpc.Channel:
    """Opens a channel to an address. Nothing leaves this machine without TLS."""
    options = [*_OPTIONS, *deadlines.pings(is_far=not stays_here(address))]
    if not address.startswith("unix:"):
        options.append(_QUICK_RETRY)
    if stays_here(address) and (not tls_ca or address.startswith("unix:")):
        return grpc.insecure_channel(address, options=options)
    credentials = grpc.ssl_channel_credentials(read(tls_ca, "certificate") if tls_ca else None)
    return grpc.secure_channel(address, credentials, options=options)


def _unregistered(codecs: dict[str, Any]) -> dict[str, Any]:
    """A stub's options, without the request to register its method.

    gRPC crashes the process if it registers one on a channel that another thread has closed.
    """
    return codecs | {"_registered_method": False}


class RemoteChannel:
    def __init__(
        self,
        address: str,
        token: str = "",
        raw: bool = False,
        confined: bytes = b"",
        far: Remote | None = None,
    ) -> None:
        """Connects to one service. `far` is given for a service that this machine did not start."""
        self._channel = _dial(address, far.tls_ca if far else "")
        self._far_address = address if far else ""
        self._metadata = _scope(raw, confined)
        if token:
            self._metadata += (("authorization", f"Bearer {token}"),)

    @classmethod
    def to(
        cls, service: str, far: Remote, raw: bool = False, confined: bytes = b""
    ) -> "RemoteChannel":
        if not (address := getattr(far, service)):
            message = (
                f"The archive is remote, and this needs its {service} service, which"
                " has no address."
            )
            needs = ", with the full token" if service == "ingest" else ""
            raise ThreadlineError(
                "bad_setting", message, f"Set `remote.{service}` in the settings{needs}."
            )
        return cls(address, next(iter(far.token().split()), ""), raw, confined, far)

    def unary_unary(self, method: str, **codecs: Any) -> Callable[..., Any]:
        def call(request: Any, timeout: float | None = None, metadata: Metadata = ()) -> Any:
            seconds = deadlines.of(method) if timeout is None else timeout
            try:
                return self._channel.unary_unary(method, **_unregistered(codecs))(
                    request, seconds, self._metadata + metadata
                )
            except grpc.RpcError as error:
                raise _translated(error, method, request, self._far_address) from None

        return call

    def unary_stream(self, method: str, **codecs: Any) -> Callable[..., Any]:
        def call(request: Any, metadata: Metadata = ()) -> Iterator[Any]:
            try:
                yield from self._channel.unary_stream(method, **_unregistered(codecs))(
                    request, None, self._metadata + metadata
                )
            except grpc.RpcError as error:
                raise _translated(error, method, request, self._far_address) from None

        return call

    def stream_stream(self, method: str, **codecs: Any) -> Callable[..., Any]:
        def call(requests: Iterator[Any]) -> Iterator[Any]:
            try:
                yield from self._channel.stream_stream(method, **_unregistered(codecs))(
                    requests, None, self._metadata
                )
            except grpc.RpcError as error:
                raise _translated(error, method, None, self._far_address) from None

        return call

    def is_healthy(self, timeout: float) -> bool:
        """Whether the standard health check answers SERVING. Raw bytes spare the CLI an import."""
        try:
            return bool(
                self.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout) == b"\x08\x01"
            )
        except ThreadlineError:
            return False

    def close(self) -> None:
        self._channel.close()


class LocalChannel:
    """Calls a servicer in this process.

    Stands in for the channel and for the servicer's context.
    """

    def __init__(self, servicer: object, raw: bool = False, confined: bytes = b"") -> None:
        self._servicer = servicer
        self._metadata = _scope(raw, confined)

    def unary_unary(self, method: str, **codecs: Any) -> Callable[..., Any]:
        def call(request: Any, timeout: float | None = None, metadata: Metadata = ()) -> Any:
            context = copy(self)
            context._metadata += metadata
            return getattr(self._servicer, method.rpartition("/")[2])(request, context)

        return call

    unary_stream = unary_unary

    def invocation_metadata(self) -> Metadata:
        return self._metadata

    def is_active(self) -> bool:
        return True


def check_scope(context: grpc.ServicerContext, raw: bool) -> bool:
    has_scope = RAW_SCOPE in [tuple(pair) for pair in context.invocation_metadata()]
    if raw and not has_scope:
        fix = (
            "Use the full token: a read-only one never has it."
            " Over gRPC, also send `threadline-scope: raw`."
        )
        raise ThreadlineError("forbidden", "Unmasked text needs the raw scope.", fix)
    return has_scope


def confinement(context: grpc.ServicerContext) -> bytes:
    values = (value for key, value in context.invocation_metadata() if key == REPO_KEY)
    return next((value for value in values if isinstance(value, bytes)), b"")


def asking(context: grpc.ServicerContext) -> list[str]:
    values = (value for key, value in context.invocation_metadata() if key == ASKING_KEY)
    return [value.decode(errors="replace") for value in values if isinstance(value, bytes)]


def as_asking(native_ids: Iterable[str]) -> Metadata:
    return tuple((ASKING_KEY, one.encode(errors="replace")[:_LONGEST_ID]) for one in native_ids)


def refuse_confined(context: grpc.ServicerContext) -> None:
    if confinement(context):
        raise ThreadlineError(
            "forbidden", "This call concerns the whole archive.", "Call it without a repository."
        )


def _scope(raw: bool, confined: bytes) -> Metadata:
    scope: Metadata = (RAW_SCOPE,) if raw else ()
    if confined:
        scope += ((REPO_KEY, confined),)
    return scope


def _translated(
    error: grpc.RpcError, method: str, request: Any, far_address: str
) -> ThreadlineError:
    for key, value in error.trailing_metadata() or ():  # type: ignore[misc]
        if key == ERROR_KEY:  # type: ignore[has-type]
            details = history_pb2.Error.FromString(value)  # type: ignore[has-type]
            candidates = dict(zip_longest(details.candidates, details.titles, fillvalue=""))
            return ThreadlineError(details.kind, details.message, details.fix, candidates)
    is_silent = error.code() == grpc.StatusCode.UNAVAILABLE and deadlines.means_silence(
        error.details() or ""
    )
    if is_silent or error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
        return Unresponsive(method, request, far_address)
    if error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED):
        gone = Unreachable(far_address, error.details() or "")
        gone.began = any(key == VERSION_KEY for key, _ in error.initial_metadata() or ())  # type: ignore[attr-defined]
        return gone
    if error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED:
        return usage("The request is larger than 4 MB.", "Send less at once.")
    fix = "Run `threadline services stop`, then the command again."
    if far_address:
        fix = f"Check that {far_address} is the right service, and runs this version of threadline."
    return ThreadlineError("rpc", f"The call failed: {error.details()}", fix)
