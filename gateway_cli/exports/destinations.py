"""Opens the file that an export is written to."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from threadline import agents, locations
from threadline.errors import ThreadlineError, usage


@contextmanager
def destination(path: Path | None, otherwise: BinaryIO) -> Iterator[BinaryIO]:
    """Open `path`, or without one use `otherwise`.

    A file appears whole or not at all, and only its owner can read it. It is streamed, since an
    export may be larger than memory.
    """

    if path is None:
        yield otherwise
        return
    if str(path) == "-":
        raise usage("This command writes a file, and not to stdout.", "Give --out the file's path.")
    if path.exists() and not (path.is_file() or path.is_dir()):
        with path.open("wb") as device:
            yield device
        return
    target = path.resolve()
    if target.is_dir() or not target.parent.is_dir():
        raise ThreadlineError(
            "io", f"Cannot write a file at {path}.", "Give --out a file in a folder that exists."
        )
    if target.exists() and (agent := _owner(target)):
        raise ThreadlineError(
            "io", f"{path} is one of {agent}'s own files.", "Give --out another path."
        )
    descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=".threadline-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
        Path(draft).replace(target)
    finally:
        Path(draft).unlink(missing_ok=True)


def _owner(file: Path) -> str:
    """The agent whose history a file is part of, if any."""
    places = locations.here()
    for agent in agents.every():
        if file.name == agent.history_file:
            return agent.name
    if "worktrees" in file.parts:  # Some agents keep work trees in their folders.
        return ""
    for agent in agents.every():
        roots = [] if agent.history_file else agents.roots(agent.name, places)
        if any(file.is_relative_to(root.resolve()) for root in roots):
            return agent.name
    return ""
