"""Runs a hook so that it always ends in time, with status 0.

Nothing heavy is imported before the clock starts.
"""

import json
import os
import sys
import time
from contextlib import suppress

from gateway_cli.hooks.invocation import Invocation, Say
from gateway_cli.system import deadline

# The promise is 3 seconds. The rest is for starting and ending on a busy machine.
_SECONDS = 2.4


def main(invocation: Invocation) -> None:
    """Run the hook, print the last thing that it said in time, and exit."""
    with suppress(BaseException):
        # Internal: tests of what a hook says must not depend on the machine's speed.
        allowed = float(os.environ.get("_THREADLINE_HOOK_SECONDS") or _SECONDS)
        due = time.monotonic() + allowed - min(_age(), allowed / 2)
        text = _in_time(invocation, due)
        sys.stdout.buffer.write(text.encode("utf-8", "replace"))
        sys.stdout.flush()
    os._exit(0)


def _age() -> float:
    """How long Python took to start, which on a crowded machine is much of the time.

    Only Linux says.
    """
    if sys.platform != "linux":
        return 0
    with suppress(OSError, ValueError, IndexError), open("/proc/self/stat", "rb") as stat:  # noqa: PTH123
        ticks = int(stat.read().rpartition(b")")[2].split()[19])
        return max(time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK"), 0)
    return 0


def _work(invocation: Invocation, say: Say) -> None:
    from gateway_cli.hooks import handler

    handler.fire(invocation, say)


def _in_time(invocation: Invocation, due: float) -> str:
    """Do the work until `due`, and return what it said last.

    Where there is fork it runs in a child, since a thread cannot be timed out while it loads a
    native library.
    """
    if sys.platform == "win32":
        return _in_thread(invocation, due)
    import select

    reading, writing = os.pipe()
    if not (child := os.fork()):
        with suppress(BaseException), open(writing, "w", encoding="ascii") as pipe:  # noqa: PTH123
            deadline.end_in(due - time.monotonic())
            # The agent waits for its pipes to close.
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            _work(invocation, lambda text: print(json.dumps(text), file=pipe, flush=True))
        os._exit(0)
    os.close(writing)
    said = b""
    while select.select([reading], [], [], max(due - time.monotonic(), 0))[0] and (
        more := os.read(reading, 1 << 16)
    ):
        said += more
    os.waitpid(child, os.WNOHANG)
    lines = said.split(b"\n")[:-1]
    return str(json.loads(lines[-1])) if lines else ""


def _in_thread(invocation: Invocation, due: float) -> str:
    import threading

    said = [""]
    thread = threading.Thread(target=_work, args=(invocation, said.append), daemon=True)
    thread.start()
    thread.join(due - time.monotonic())
    return said[-1]
