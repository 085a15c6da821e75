"""Dropped files. Each is read into an archive of its own, which goes when the viewer does."""

import re
import secrets
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from anyio import to_thread
from filelock import FileLock, Timeout

from gateway_cli.operations.collection import import_history
from gateway_cli.services.caller import Caller
from gateway_cli.services.connection import connect
from threadline.config.data_dir import DataDir
from threadline.errors import ThreadlineError
from threadline.system import logs
from threadline.text import count
from threadline.v1.ingest_pb2 import ImportResult

_LARGEST_UPLOAD = 8 << 30
_MOST_PROBLEMS = 5
_WHAT_TO_DROP = "Drop a zip of an agent's folder, a transcript, a database or an account export."


class Drop(NamedTuple):
    id: str
    file: Path
    caller: Caller
    problems: tuple[str, ...] = ()
    """What could not be read."""


class Drops:
    def __init__(self, folder: Path) -> None:
        self._folder, self._drops = folder, dict[str, Drop]()

    def get(self, name: str) -> Drop:
        if name not in self._drops:
            raise ThreadlineError(
                "not_found", "That dropped file is no longer open.", "Drop it again."
            )
        return self._drops[name]

    async def receive(self, name: str, blocks: AsyncIterator[bytes]) -> Drop:
        folder = self._folder / secrets.token_hex(6)
        data = DataDir(folder / "archive")
        data.create()
        # The ending helps to tell the format; the rest of the name is only shown.
        file = folder / "dropped" / (re.sub(r"[^\w. -]", "_", name)[-100:].lstrip(".") or "history")
        drop = Drop(folder.name, file, Caller(str(data.path), no_daemon=True, raw=False))
        try:
            file.parent.mkdir()
            room = min(shutil.disk_usage(folder).free // 4, _LARGEST_UPLOAD)
            with file.open("wb") as written:
                async for block in blocks:
                    if written.tell() + len(block) > room:
                        raise ThreadlineError(
                            "too_large",
                            f"The file is over {room >> 20:,} MB.",
                            "Use `threadline import`.",
                        )
                    written.write(block)
            data.settings.write_text("default_roots = false\n", "utf-8")
            drop = drop._replace(problems=await to_thread.run_sync(_explore, drop))
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        self._drops[drop.id] = drop
        return drop

    def discard(self, drop: Drop) -> None:
        self._drops.pop(drop.id, None)
        shutil.rmtree(self._folder / drop.id, ignore_errors=True)


def take_in(caller: Caller, file: Path) -> ImportResult:
    with connect(caller) as connection:
        return import_history(connection, file)


def _explore(drop: Drop) -> tuple[str, ...]:
    """Import a dropped file, and return the problems.

    They and any error name the file as the person knows it, not by its place here.
    """

    def named(text: str) -> str:
        return text.replace(str(drop.file), drop.file.name)

    try:
        result = take_in(drop.caller, drop.file)
    except ThreadlineError as error:
        fix = _WHAT_TO_DROP if "--provider" in error.fix else error.fix
        raise ThreadlineError(error.kind, named(error.message), fix) from None
    problems = [named(f"{one.path}: {one.reason}") for one in result.problems]
    if not result.session_ids:
        message = " ".join([f"{drop.file.name} holds no session that can be read.", *problems[:1]])
        raise ThreadlineError("usage", message, _WHAT_TO_DROP)
    more = len(problems) - _MOST_PROBLEMS
    return (
        *problems[:_MOST_PROBLEMS],
        *([f"And {count(more, 'other problem')}."] if more > 0 else []),
    )


@contextmanager
def opened(data: DataDir) -> Iterator[Drops]:
    """Make the folder for dropped files, and remove what a killed viewer left behind."""
    data.create()
    data.drops.mkdir(mode=0o700, exist_ok=True)
    # A process keeps its first log, and a drop's is deleted.
    logs.start("viewer", logs.LogFile(data.logs / "viewer.log"))
    for lock in data.drops.glob("*.lock"):
        with suppress(Timeout, OSError), FileLock(lock, timeout=0):
            shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
            lock.unlink()
    folder = data.drops / secrets.token_hex(6)
    try:
        with FileLock(folder.with_suffix(".lock")):
            yield Drops(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        folder.with_suffix(".lock").unlink(missing_ok=True)
