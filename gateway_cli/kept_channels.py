"""Spares a long-lived process, such as the MCP shim, a new connection to the search service at every call."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from gateway_cli.caller import Caller
from gateway_cli.registry import Record
from threadline.rpc.channels import RemoteChannel

_MOST_KEPT = 4
_idle: list[tuple[object, RemoteChannel]] = []


@contextmanager
def borrow(record: Record, caller: Caller) -> Iterator[RemoteChannel]:
    """A channel has one user at a time, so that closing a stale one cuts off nobody."""
    key, channel = (record, caller.raw, caller.confined), None
    with suppress(IndexError):
        while (kept := _idle.pop())[0] != key:
            kept[1].close()
        channel = kept[1]
    channel = channel or RemoteChannel(record.address, record.token, caller.raw, caller.confined)
    try:
        yield channel
    finally:
        if len(_idle) < _MOST_KEPT:
            _idle.append((key, channel))
        else:
            channel.close()
