"""How long a call may wait.

A service that is paused or cut off is found by gRPC's pings, which it answers however busy it is.
They start only when a connection has been silent for a while, so a quick call pays nothing. Calls
whose work is bounded also have a deadline, for a service that runs but is stuck.
"""

CALL_SECONDS = 120.0
PING_AFTER_MS, ANSWER_WITHIN_MS = 5000, 10_000
# Their work grows with the archive or a session, or waits for the one writer.
# So does that of every stream.
_LONG_SERVICES = ("threadline.v1.IngestService", "threadline.v1.FleetService")
_LONG_CALLS = ("Check", "CheckWork", "ScrubWork", "PlanCopy", "PlanRestore", "Chat", "EditBrain")
# How gRPC words a ping, or a new connection, that got no answer.
# It has no status code of its own for either.
_SILENCE = ("ping timeout", "keepalive", "timed out", "timeout")
# A client may ping for as long as its call lasts.
ALLOW_PINGS = [("grpc.http2.max_ping_strikes", 0)]


def of(method: str) -> float | None:
    _, service, name = method.split("/")
    if service in _LONG_SERVICES or name in _LONG_CALLS:
        return None
    return CALL_SECONDS


def pings(is_far: bool) -> list[tuple[str, int]]:
    """A channel's options. A network gets more time than a socket on this machine."""
    factor = 3 if is_far else 1
    return [
        ("grpc.keepalive_time_ms", factor * PING_AFTER_MS),
        ("grpc.keepalive_timeout_ms", factor * ANSWER_WITHIN_MS),
        ("grpc.http2.ping_timeout_ms", factor * ANSWER_WITHIN_MS),
        ("grpc.http2.max_pings_without_data", 0),
        # Despite its name, this is the time that a new connection gets.
        ("grpc.min_reconnect_backoff_ms", factor * ANSWER_WITHIN_MS),
    ]


def means_silence(details: str) -> bool:
    return any(words in details.lower() for words in _SILENCE)
