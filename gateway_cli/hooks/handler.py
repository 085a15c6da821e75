"""What a hook does. gRPC is imported only once it is clear that there is work."""

import os
import sys
import time
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from gateway_cli.hooks import dialects, gate
from gateway_cli.hooks.dialects import Call
from gateway_cli.hooks.invocation import Invocation, Say
from gateway_cli.hooks.memory import Memory
from gateway_cli.services.slots import HOOK_LOG, Slot, local_services
from gateway_cli.system import deadline
from threadline import markers
from threadline.config import settings
from threadline.config.data_dir import DataDir
from threadline.config.exclusion import Exclusion
from threadline.errors import ThreadlineError, explain

if TYPE_CHECKING:
    from gateway_cli.services.connection import Connection

# Counted from the hook's start. What is left is for writing the context.
_SCAN_UNTIL_SECONDS = 1.8
_BRAIN_SECONDS = 60
_LARGEST_LOG = 1 << 16
_NOT_READY = (
    "threadline was not ready in time."
    " If the person asks to continue earlier work, first call its `context` tool"
    " or run `threadline context`."
)


def fire(invocation: Invocation, say: Say) -> None:
    began = time.monotonic()
    data = DataDir.locate(invocation.caller.home)
    try:
        typed = sys.stdin.isatty()
        call = dialects.read(
            b"" if typed else sys.stdin.buffer.read(), invocation.agent, invocation.event
        )
        _Firing(invocation._replace(test=invocation.test or typed), call, data, began).run(say)
    except Exception as fault:
        _log(
            data,
            explain(fault).message if not isinstance(fault, ValueError) else f"Bad input: {fault}.",
        )
        say("")


class _Firing:
    def __init__(self, invocation: Invocation, call: Call, data: DataDir, began: float) -> None:
        self._invocation = invocation
        self._call = call
        self._data = data
        self._began = began
        self._session = f"{call.agent}:{call.session}" if call.session else ""

    def run(self, say: Say) -> None:
        self._data.create()
        if (source := self._source()) is None:
            return
        call = self._call
        speaks = (
            call.event == call.dialect.speaks_at and source != "clear" and not self._is_turned_off()
        )
        if speaks:
            say(call.output(markers.context(_NOT_READY)))
        with ExitStack() as stack:
            with gate.admitted(self._data):
                self._start_services()
                from gateway_cli.services.connection import connect

                connection = stack.enter_context(connect(self._invocation.caller))
                context = ""
                if speaks:
                    context = self._context(connection, source)
                else:
                    connection.refresh(patience=0)
                say(call.output(context))
                with suppress(ThreadlineError):
                    self._record(connection, len(context))
            if call.event in ("compact", "end"):
                self._update_brain(connection)

    def _source(self) -> str | None:
        """Why the session needs its context. None when this firing has nothing to do."""
        call = self._call
        if call.dialect.speaks_at == "start" and not call.dialect.borrows:
            return None if call.event == "turn" else call.source
        # A test run must not use up the session's one context, and may be repeated.
        if self._invocation.test:
            return call.source
        memory = Memory(self._data, call)
        if call.event == "turn":
            return memory.take_owed() if call.dialect.speaks_at == "turn" else None
        if call.dialect.borrows and memory.is_repeat():
            return None
        if call.event == "end":
            memory.drop_old()
        elif call.dialect.speaks_at == "turn":
            memory.owe("compact" if call.event == "compact" else call.source)
        return call.source

    def _is_turned_off(self) -> bool:
        chosen = settings.load(self._data.settings)
        return bool(
            Exclusion([*chosen.no_context, *chosen.exclude]).match(os.path.realpath(self._call.cwd))
        )

    def _start_services(self) -> None:
        """Start the services, if they are stopped.

        That comes before gRPC is imported, so that they load while this does, and waiting hooks
        leave them the cores.
        """
        needed = local_services(self._data)
        if not self._invocation.caller.no_daemon and not all(
            Slot(self._data, name).record() for name in needed
        ):
            from gateway_cli.services import daemons

            with suppress(daemons.CannotStart):
                daemons.start(self._data, [], wanted=needed)

    def _context(self, connection: "Connection", source: str) -> str:
        from gateway_cli.operations import start_context
        from threadline.v1 import hooks_pb2 as pb

        checkout = start_context.Checkout(self._call.cwd)
        checkout.look_ahead()
        patience = self._began + _SCAN_UNTIL_SECONDS - time.monotonic()
        connection.refresh(patience=patience, trusting=True)
        resumed = dict.fromkeys(("resume", "load", "fork"), pb.OCCASION_RESUMED)
        which = pb.ChooseContextRequest(
            occasion={**resumed, "compact": pb.OCCASION_COMPACTED}.get(source, pb.OCCASION_STARTED),
            session=self._session,
            handoff_id=os.environ.get(markers.HANDOFF_VARIABLE, ""),
            transient=self._call.dialect.transient,
        )
        how = pb.WriteContextRequest(
            most_bytes=dialects.MOST_BYTES,
            folder=str(self._data.handoffs),
            session="" if self._invocation.test else self._session,
        )
        return start_context.context(connection, checkout, which, how).text

    def _record(self, connection: "Connection", characters: int) -> None:
        from gateway_cli.operations.firings import record_firing
        from threadline.v1.hooks_pb2 import Firing

        call, test = self._call, self._invocation.test
        firing = Firing(
            agent=call.agent,
            event=call.event,
            session_id=self._session,
            characters=characters,
            test=test,
        )
        record_firing(connection, firing)

    def _update_brain(self, connection: "Connection") -> None:
        """Update the brain, without keeping the agent waiting or being cut short."""
        from gateway_cli.operations.brain_edits import update_stored_brain

        update_stored_brain(connection, self._call.cwd, deadline.held_off(_BRAIN_SECONDS))


def _log(data: DataDir, message: str) -> None:
    """Record a fault for `doctor` to show, since a hook must not print one."""
    with suppress(OSError):
        file = data.logs / HOOK_LOG
        with file.open(
            "w" if file.exists() and file.stat().st_size > _LARGEST_LOG else "a", encoding="utf-8"
        ) as log:
            print(time.strftime("%Y-%m-%d %H:%M:%S"), " ".join(message.split()), file=log)
