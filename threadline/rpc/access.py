"""Who may call what. A call that is not listed as reading counts as a write."""

import hmac
from collections.abc import Iterable
from typing import Any, NamedTuple

from threadline.config import remote
from threadline.errors import ThreadlineError, usage

# Probes carry no token, and learn only that the process is up.
OPEN = "/grpc.health.v1.Health/Check"
_READING_SERVICES = ("threadline.v1.SearchService", "grpc.health.v1.Health")
_READING_CONTINUITY = (
    "Choose",
    "ChooseContext",
    "PlanCopy",
    "Chat",
    "Pack",
    "Verify",
    "Status",
    "Brief",
    "ListThreads",
    "GetThread",
    "ListActivity",
    "ListCheckpoints",
    "GetCheckpoint",
    "ListTasks",
    "GetTask",
    "ReadBoard",
    "CheckWork",
)
_CONTINUITY = "/threadline.v1.ContinuityService/"
# These read or write according to their request.
_EITHER = ("Prepare", "WriteContext", "EditBrain")


def only_reads(method: str, request: Any = None) -> bool:
    """Whether a call changes nothing.

    Without the request, whether the method can be called so that it only reads.
    """
    _, service, name = method.split("/")
    if method.startswith(_CONTINUITY):
        return continuity_only_reads(name, request)
    return service in _READING_SERVICES or service.startswith("grpc.reflection.")


def continuity_only_reads(name: str, request: Any) -> bool:
    if name not in _EITHER:
        return name in _READING_CONTINUITY
    if request is None:
        return True
    if name == "Prepare":
        return bool(request.preview)
    if name == "WriteContext":
        return not (request.folder or request.session)
    from threadline.v1.continuity_pb2 import OPERATION_SHOW, OPERATION_WHY

    return request.operation in (OPERATION_SHOW, OPERATION_WHY)


def require_reading(method: str, request: Any = None) -> None:
    """Refuses a call that would write. For the holder of a read-only token."""
    if not only_reads(method, request):
        fix = "Use the service's full token."
        if method.startswith("/threadline.v1.FleetService/"):
            fix += " On a machine that only reads, leave out `remote.ingest`."
        raise ThreadlineError(
            "forbidden", "The token is read-only, and this would change the archive.", fix
        )


class Access(NamedTuple):
    tokens: tuple[str, ...] = ()
    read_tokens: tuple[str, ...] = ()
    certificate: bytes = b""
    key: bytes = b""

    @classmethod
    def configured(cls, certificate: str, key: str) -> "Access":
        """A service's access rules, from its options and environment.

        Several tokens, with white space between, let one replace another without a gap.
        """
        tokens, read_tokens = (
            tuple(remote.secret(f"THREADLINE_{kind}").split()) for kind in ("TOKEN", "READ_TOKEN")
        )
        if bool(certificate) != bool(key):
            raise usage(
                "TLS needs a certificate and its key.", "Give both --tls-cert and --tls-key."
            )
        if set(tokens) & set(read_tokens):
            raise usage(
                "A token is both full and read-only.",
                "Give THREADLINE_READ_TOKEN a value of its own.",
            )
        files = (
            [remote.read(certificate, "certificate"), remote.read(key, "key")]
            if key
            else [b"", b""]
        )
        return cls(tokens, read_tokens, *files)

    @property
    def has_tokens(self) -> bool:
        return bool(self.tokens or self.read_tokens)

    def check_address(self, address: str) -> None:
        if not remote.is_address(address):
            raise usage(f"--listen cannot use {address!r}.", "Give HOST:PORT or unix:PATH.")
        if not (remote.stays_here(address) or self.key):
            fix = "Give --tls-cert and --tls-key, or listen on 127.0.0.1:PORT."
            raise usage(f"Other machines can reach {address}, so it needs TLS.", fix)

    def admit(self, method: str, authorization: str) -> bool:
        """Whether the caller may do everything. Raises when it may not make this call.

        Only a private socket has no tokens.
        """
        if not self.has_tokens or _is_among(authorization, self.tokens):
            return True
        if not _is_among(authorization, self.read_tokens):
            fix = (
                "Check `remote.token_file` or THREADLINE_TOKEN."
                " Over gRPC, send `authorization: Bearer TOKEN`."
                " A service that was given no token keeps one in run/token, in its data directory."
            )
            raise ThreadlineError("unauthenticated", "The token is missing or wrong.", fix)
        require_reading(method)
        return False


def _is_among(authorization: str, tokens: Iterable[str]) -> bool:
    return any(
        hmac.compare_digest(authorization.encode(), f"Bearer {token}".encode()) for token in tokens
    )
