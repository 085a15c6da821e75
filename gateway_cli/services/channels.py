"""Finds the channel to each service: remote, over a local socket, or in this process."""

from collections.abc import Callable
from contextlib import ExitStack

from gateway_cli.services import kept_channels
from gateway_cli.services.caller import Caller
from gateway_cli.services.slots import Record, Slot, local_services
from threadline.config import settings
from threadline.config.data_dir import DataDir
from threadline.rpc.channels import LocalChannel, RemoteChannel

Channel = RemoteChannel | LocalChannel


class Channels:
    """One caller's channels, which close with `stack`.

    `in_process` makes the channel to a service that has to run inside this process.
    """

    def __init__(
        self, caller: Caller, stack: ExitStack, in_process: Callable[[str], LocalChannel]
    ) -> None:
        self.caller = caller
        self.data = DataDir.locate(caller.home)
        self.remote = settings.load(self.data.settings).remote
        self.is_in_process = caller.no_daemon
        self.only_reads = self.remote.is_set and not self.remote.ingest
        self._stack = stack
        self._in_process = in_process
        self._open: dict[str, Channel] = {}

    def is_open(self, name: str) -> bool:
        return name in self._open

    def to(self, name: str, again: bool = False) -> Channel:
        """The channel to a service, which is started if need be. `again` follows a failed call.

        A service's record is trusted until a call fails, so a warm command makes no probe.
        """
        if self.remote.is_set and (name != "ingest" or self.only_reads):
            if name not in self._open:
                far = RemoteChannel.to(name, self.remote, self.caller.raw, self.caller.confined)
                self._stack.callback(far.close)
                self._open[name] = far
        elif again or name not in self._open:
            running = None if again else self.dial(name)
            if not running:
                self.start([name])
            self._open[name] = running or self.dial(name) or self._in_process(name)
        return self._open[name]

    def start(self, needed: list[str]) -> None:
        """Start the services, or fall back to this process where they cannot run."""
        if self.is_in_process:
            return
        from gateway_cli.services import daemons

        try:
            daemons.start(self.data, needed, wanted=local_services(self.data))
        except daemons.CannotStart:
            self.is_in_process = True

    def record(self, name: str) -> Record | None:
        return None if self.is_in_process else Slot(self.data, name).record()

    def dial(self, name: str) -> RemoteChannel | None:
        """A channel to a local service that says that it is running."""
        record = self.record(name)
        if not (record and record.address) or (record.on_demand and not record.fits(self.remote)):
            return None
        if name == "search":  # The others have endless streams, which closing the channel ends.
            return self._stack.enter_context(kept_channels.borrow(record, self.caller))
        channel = RemoteChannel(record.address, record.token, self.caller.raw, self.caller.confined)
        self._stack.callback(channel.close)
        return channel
