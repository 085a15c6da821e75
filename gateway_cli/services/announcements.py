"""Tells the worker where a caller's agents keep their history, which also keeps it running."""

import threading
import time
from contextlib import ExitStack, suppress

from gateway_cli.services.caller import Caller
from gateway_cli.services.channels import Channels
from gateway_cli.services.in_process import open_channels
from gateway_cli.services.slots import Record
from threadline import locations
from threadline.errors import ThreadlineError
from threadline.rpc.channels import Unresponsive
from threadline.v1.ingest_pb2 import AnnounceRequest
from threadline.v1.ingest_pb2_grpc import IngestServiceStub

_ANNOUNCE_SECONDS = 10
_REMINDER_SECONDS = 10
_announced_at: dict[Record | None, float] = {}


def announce(channels: Channels) -> None:
    """Have the worker running and knowing this caller's agents. Reading goes on if it fails."""
    worker = channels.record("ingest")
    if worker is None or worker not in _announced_at:
        _send(channels)
    elif time.monotonic() - _announced_at[worker] > _REMINDER_SECONDS:
        # It knows this process's agents, and needs only keeping alive.
        _announced_at[worker] = time.monotonic()
        threading.Thread(target=_remind, args=(channels.caller,), daemon=True).start()


def _send(channels: Channels) -> None:
    request = AnnounceRequest(environment=locations.client_environment())
    for again in (False, True):
        if again:
            channels.start([])
        if channel := channels.dial("ingest"):
            try:
                IngestServiceStub(channel).Announce(request, timeout=_ANNOUNCE_SECONDS)  # type: ignore[call-overload]
            except Unresponsive:
                pass  # The reminders go on trying, and no later call waits for them.
            except ThreadlineError:
                continue
            _announced_at[channels.record("ingest")] = time.monotonic()
            return


def _remind(caller: Caller) -> None:
    with suppress(Exception), ExitStack() as stack:
        _send(open_channels(caller, stack))
