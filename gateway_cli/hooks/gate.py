"""Lets a few hooks work at a time.

A crowd that all load gRPC together would all run out of time.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle

from threadline.config.data_dir import DataDir

_RETRY_SECONDS = 0.03


@contextmanager
def admitted(data: DataDir) -> Iterator[None]:
    """Hold one of the few places, and wait for one without a limit.

    filelock is not used, since importing it is part of the cost.
    """
    if sys.platform == "win32":
        yield
        return
    import fcntl

    for place in cycle(range(places := max(os.cpu_count() or 1, 2))):
        with (data.run / f"hook-{place}.lock").open("ab") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if place == places - 1:
                    time.sleep(_RETRY_SECONDS)
                continue
            yield
            return
