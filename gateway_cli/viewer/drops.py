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

from gateway_cli.caller import Caller
from gateway_cli.connection import connect
from gateway_cli.progress import follow
from threadline.data_dir import DataDir
from threadline.errors import ThreadlineError
from threadline.v1.ingest_pb2 import ImportRequest

_LARGEST_UPLOAD = 8 << 30


class Drop(NamedTuple):
    id: str
    file: Path
    caller: Caller


class Drops:
    def __init__(self, folder: Path) -> None:
        self._folder, self._drops = folder, dict[str, Drop]()

    def get(self, name: str) -> Drop:
        if name not in self._drops:
            raise ThreadlineError("not_found", "That dropped file is no longer open.", "Drop it again.")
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
                            "too_large", f"The file is over {room >> 20:,} MB.", "Use `threadline import`."
                        )
                    written.write(block)
            data.settings.write_text("default_roots = false\n", "utf-8")
            await to_thread.run_sync(take_in, drop.caller, file)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        self._drops[drop.id] = drop
        return drop

    def discard(self, drop: Drop) -> None:
        self._drops.pop(drop.id, None)
        shutil.rmtree(self._folder / drop.id, ignore_errors=True)


def take_in(caller: Caller, file: Path) -> None:
    with connect(caller) as connection:
        follow(connection.ingest().Import(ImportRequest(path=str(file))))


@contextmanager
def opened(data: DataDir) -> Iterator[Drops]:
    """It also removes what a viewer that was killed left behind."""
    data.create()
    data.drops.mkdir(mode=0o700, exist_ok=True)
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
