"""Runs a service inside this process, for `--no-daemon` and where none can be started."""

from contextlib import ExitStack
from functools import partial

from gateway_cli.services.caller import Caller
from gateway_cli.services.channels import Channels
from threadline.config.data_dir import DataDir
from threadline.rpc.channels import LocalChannel


def open_channels(caller: Caller, stack: ExitStack) -> Channels:
    """A caller's channels, each of which falls back to a service in this process."""
    return Channels(caller, stack, partial(_channel, caller, stack))


def _channel(caller: Caller, stack: ExitStack, name: str) -> LocalChannel:
    from gateway_cli.services import composition

    data = DataDir.locate(caller.home)
    if name == "search":
        return LocalChannel(composition.local_search(data), caller.raw, caller.confined)
    if name == "continuity":
        servicer = composition.local_continuity(data, no_daemon=True)
        return LocalChannel(servicer, caller.raw, caller.confined)
    return LocalChannel(stack.enter_context(composition.local_ingest(data)), caller.raw)
