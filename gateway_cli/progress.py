"""Follows a streamed request, with a progress bar when a person is watching."""

import sys
from collections.abc import Iterable
from typing import Any


def follow(replies: Iterable[Any]) -> Any:
    """The `result` of the last reply."""
    if not sys.stderr.isatty():
        return [reply for reply in replies if reply.HasField("result")][-1].result
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Looking", total=None)
        for reply in replies:
            step = reply.progress
            if step.total:
                # A task that reaches its total stops its clock, and another stage may follow.
                bar.update(
                    task, description=step.stage.title(), completed=min(step.done, step.total - 1), total=step.total
                )
    return reply.result
