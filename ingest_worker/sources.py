"""How a provider says what there is to read."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct, field

from ingest_worker.batch import Problem, fingerprint
from threadline.model import ProblemKind
from threadline.text import clean, well_formed


class SourceFile(Struct):
    name: str
    """The same for one file wherever the agent moves it."""
    path: str
    size: int
    modified: int
    stamp: int
    compressed: bool = False
    data: bytes | None = None
    """The content, when it is a session's rows from a shared store and not a whole file."""


class Source(Struct):
    """The files that hold one session, and any sub-agents recorded inside it."""

    key: str
    native_id: str
    files: list[SourceFile] = field(default_factory=list)
    """The main transcript first."""

    @property
    def stamp(self) -> int:
        return fingerprint(*sorted(fingerprint(file.path, file.stamp) for file in self.files))

    @property
    def modified(self) -> int:
        return max((file.modified for file in self.files), default=0)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


def file_at(path: str | Path, name: str, compressed: bool = False) -> SourceFile | None:
    """None when there is no regular file: opening a pipe or a device could hang."""
    try:
        info = os.stat(path)  # noqa: PTH116 (pathlib triples the cost of a rescan)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if not stat.S_ISREG(info.st_mode):
        return None
    # ctime also moves when a rewrite restores the size and the date.
    stamp = fingerprint(info.st_size, info.st_mtime_ns, info.st_ctime_ns, info.st_ino)
    return SourceFile(name, str(path), info.st_size, info.st_mtime_ns // 1_000_000, stamp, compressed)


def rows(path: Path, name: str, data: bytes) -> SourceFile:
    """One session's part of a store that many share. Only this part is archived."""
    return SourceFile(name, str(path), len(data), 0, fingerprint(data), data=data)


def describe_error(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return clean(f"{type(error).__name__}: {error}")[:200]


class Listing:
    """Walks one root. What cannot be listed is reported, and is not taken for deleted."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.problems: list[Problem] = []
        self.unlisted: list[str] = []

    def failed(self, path: str | Path, reason: str) -> None:
        self.problems.append(Problem(clean(str(path)), reason, ProblemKind.FAILED))
        self.unlisted.append(str(path))

    def entries(self, folder: str | Path) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            self.failed(folder, f"cannot be listed: {describe_error(error)}")
            return []
        usable = [entry for entry in entries if well_formed(entry.name) == entry.name]
        if len(usable) < len(entries):
            self.problems.append(
                Problem(str(folder), "holds a name that is not valid Unicode; rename it", ProblemKind.FAILED)
            )
        return usable

    def walk(self, folder: str | Path, links: bool = True) -> Iterator[str]:
        """The paths of the files below a folder. Links to folders are never entered."""
        for entry in self.entries(folder):
            if entry.is_dir(follow_symlinks=False):
                yield from self.walk(entry.path, links)
            elif links or not entry.is_symlink():
                yield entry.path

    def relative(self, path: str) -> str:
        return path[len(str(self.root)) :].replace(os.sep, "/").lstrip("/")

    def file(self, path: str, name: str | None = None, compressed: bool = False) -> SourceFile | None:
        try:
            return file_at(path, name or self.relative(path), compressed)
        except OSError as error:
            self.failed(path, f"cannot be read: {describe_error(error)}")
            return None
