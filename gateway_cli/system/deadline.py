"""A time limit that the kernel enforces, so that it holds however the process is stuck."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

_is_set = False


def end_in(seconds: float) -> None:
    global _is_set
    if sys.platform != "win32":
        _is_set = True
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.001))


@contextmanager
def held_off(seconds: float) -> Iterator[None]:
    """Suspends the time limit.

    For a step that must not be left half done. Without a limit it does nothing.
    """
    if sys.platform == "win32" or not _is_set:
        yield
        return
    due = time.monotonic() + signal.setitimer(signal.ITIMER_REAL, seconds)[0]
    try:
        yield
    finally:
        end_in(due - time.monotonic())
