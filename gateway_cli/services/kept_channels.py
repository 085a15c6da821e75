"""Spares a long-lived process, such as the MCP shim, a new connection to the search service at
every call.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from gateway_cli.services.caller import Caller
from gateway_cli.services.slots import Record
from threadline.rpc.channels import RemoteChannel
from threadline.store.spares import Spares

_spares = Spares[RemoteChannel](most=4)


@contextmanager
def borrow(record: Record, caller: Caller) -> Iterator[RemoteChannel]:
    key = (record, caller.raw, caller.confined)
    channel = _spares.take(key) or RemoteChannel(
        record.address, record.token, caller.raw, caller.confined
    )
    try:
        yield channel
    finally:
        _spares.keep(key, channel)
