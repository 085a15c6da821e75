"""Dropped files. They are read into an archive of their own, which goes when the viewer does."""

import re
import secrets
import shutil
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from anyio import to_thread
from filelock import FileLock, Timeout

from gateway_cli.operations.collection import import_history
from gateway_cli.operations.sessions import find_session
from gateway_cli.replies.plain_json import Json, plain
from gateway_cli.services.caller import Caller
from gateway_cli.services.connection import connect
from threadline.config import settings
from threadline.config.data_dir import DataDir
from threadline.errors import ThreadlineError
from threadline.system import logs
from threadline.text import count
from threadline.v1.ingest_pb2 import ImportResult

_LARGEST_UPLOAD = 8 << 30
_MOST_PROBLEMS = 5
_MOST_SESSIONS = 25
_WHAT_TO_DROP = "Drop a zip of an agent's folder, a transcript, a database or an account export."


@dataclass
class Drop:
    id: str
    caller: Caller
    can_be_added: bool
    """A remote archive imports only on its own machine."""
    files: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What could not be read."""


class Drops:
    def __init__(self, folder: Path, can_add: bool) -> None:
        self._folder = folder
        self._can_add = can_add
        self._drops: dict[str, Drop] = {}
        self._reports: dict[str, list[Json]] = {}
        self._lock = threading.Lock()

    def get(self, name: str) -> Drop:
        if name not in self._drops:
            raise ThreadlineError(
                "not_found", "That dropped file is no longer open.", "Drop it again."
            )
        return self._drops[name]

    async def receive(self, name: str, blocks: AsyncIterator[bytes], into: str | None) -> Drop:
        """Read a file into a new drop, or into one that is open."""
        drop = self.get(into) if into else self._begin()
        folder = self._folder / drop.id / secrets.token_hex(6)
        # The ending helps to tell the format; the rest of the name is only shown.
        file = folder / (re.sub(r"[^\w. -]", "_", name)[-100:].lstrip(".") or "history")
        try:
            folder.mkdir()
            await _save(blocks, file)
            drop.problems += await to_thread.run_sync(_explore, drop.caller, file)
        except BaseException:
            shutil.rmtree(folder if into else folder.parent, ignore_errors=True)
            raise
        drop.files.append(file)
        self._drops[drop.id] = drop
        return drop

    def keep(self, name: str, caller: Caller) -> None:
        """Add a drop to the caller's archive and close it, once however often it is asked for."""
        with self._lock:
            if name not in self._reports:
                self._reports[name] = [_add(caller, file) for file in self.get(name).files]
                self.discard(name)

    def reports(self, name: str) -> list[Json]:
        """What `keep` did with each file."""
        if name not in self._reports:
            raise ThreadlineError(
                "not_found", "That report went when the viewer stopped.", "Start from Search."
            )
        return self._reports[name]

    def discard(self, name: str) -> None:
        if drop := self._drops.pop(name, None):
            shutil.rmtree(self._folder / drop.id, ignore_errors=True)

    def _begin(self) -> Drop:
        name = secrets.token_hex(6)
        data = DataDir(self._folder / name / "archive")
        data.create()
        # The environment may name a remote archive, which would be asked in place of this one.
        data.settings.write_text("default_roots = false\nlocal_only = true\n", "utf-8")
        return Drop(name, Caller(str(data.path), no_daemon=True, raw=False), self._can_add)


async def _save(blocks: AsyncIterator[bytes], file: Path) -> None:
    room = min(shutil.disk_usage(file.parent).free // 4, _LARGEST_UPLOAD)
    with file.open("wb") as written:
        async for block in blocks:
            if written.tell() + len(block) > room:
                raise ThreadlineError(
                    "too_large", f"The file is over {room >> 20:,} MB.", "Use `threadline import`."
                )
            written.write(block)


def _explore(caller: Caller, file: Path) -> list[str]:
    """Import a dropped file, and return the problems."""
    try:
        with connect(caller) as connection:
            result = import_history(connection, file)
    except ThreadlineError as error:
        fix = _WHAT_TO_DROP if "--provider" in error.fix else error.fix
        raise ThreadlineError(error.kind, _named(error.message, file), fix) from None
    problems = _problems(result, file)
    if not result.session_ids:
        message = " ".join([f"{file.name} holds no session that can be read.", *problems[:1]])
        raise ThreadlineError("usage", message, _WHAT_TO_DROP)
    return problems


def _add(caller: Caller, file: Path) -> Json:
    with connect(caller) as connection:
        result = import_history(connection, file)
        sessions = [find_session(connection, one) for one in result.session_ids[:_MOST_SESSIONS]]
    remarks = [_named(notice.message, file) for notice in result.notices]
    return {
        **plain(result),
        "name": file.name,
        "sessions": [plain(session) for session in sessions],
        "remarks": remarks + _problems(result, file),
    }


def _problems(result: ImportResult, file: Path) -> list[str]:
    problems = [_named(f"{one.path}: {one.reason}", file) for one in result.problems]
    if (more := len(problems) - _MOST_PROBLEMS) > 0:
        return [*problems[:_MOST_PROBLEMS], f"And {count(more, 'other problem')}."]
    return problems


def _named(text: str, file: Path) -> str:
    """Name the file as the person knows it, not by its place here."""
    return text.replace(str(file), file.name)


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
            yield Drops(folder, can_add=not settings.load(data.settings).remote.is_set)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        folder.with_suffix(".lock").unlink(missing_ok=True)
