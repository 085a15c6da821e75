"""Runs the picker's calls off the thread that reads the keys, so that typing never waits."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from gateway_cli.services.caller import Caller
from gateway_cli.services.connection import Connection, connect

_Result = TypeVar("_Result")


async def call(caller: Caller, operation: Callable[[Connection], _Result]) -> _Result:
    """Run an operation in a thread that the process does not wait for when it exits.

    asyncio's own executor would hold the terminal until a slow call had ended.
    """
    loop = asyncio.get_running_loop()
    future: asyncio.Future[_Result] = loop.create_future()

    def settle(setter: Callable[[Any], None], value: Any) -> None:
        if not future.done():
            setter(value)

    def run() -> None:
        outcome: tuple[Callable[[Any], None], Any]
        try:
            with connect(caller) as connection:
                outcome = future.set_result, operation(connection)
        except Exception as fault:
            outcome = future.set_exception, fault
        with suppress(RuntimeError):  # The screen has closed.
            loop.call_soon_threadsafe(settle, *outcome)

    threading.Thread(target=run, daemon=True).start()
    return await future
