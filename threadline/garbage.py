"""Tunes Python's cycle collector for threadline's own processes."""

import gc


def collect_garbage_rarely() -> None:
    """Importing and parsing make many objects and few cycles, and the default would spend a tenth of them looking."""
    gc.set_threshold(50_000)
