"""Follows a streamed request, with a progress bar when a person is watching."""

import sys
import threading
from collections.abc import Iterable
from typing import Any

from gateway_cli.services.caller import last_result


def follow(replies: Iterable[Any], quiet_seconds: float = 0.7) -> Any:
    """Show the progress of a streamed request, and return its `result`.

    Work that ends within `quiet_seconds` shows no bar, which would only flicker.
    """
    if not sys.stderr.isatty():
        return last_result(replies)
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}"),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("Working", total=None)
    showing = threading.Timer(quiet_seconds, bar.start)
    showing.start()
    try:
        for reply in replies:
            step = reply.progress
            if step.total:
                # A task that reaches its total stops its clock, and another stage may follow.
                bar.update(
                    task,
                    description=step.stage.title(),
                    completed=min(step.done, step.total - 1),
                    total=step.total,
                )
    finally:
        showing.cancel()
        showing.join()
        if bar.live.is_started:
            bar.stop()
    return reply.result
