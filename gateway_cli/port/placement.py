"""Puts a plan's files in an agent's folder: all of them or none, and never over one
that is there.
"""

import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from hashlib import file_digest, sha256
from itertools import chain
from pathlib import Path, PurePosixPath

from threadline.errors import ThreadlineError
from threadline.v1 import porting_pb2 as pb

Content = Callable[[pb.PlannedFile], Iterable[bytes]]


def path_of(root: Path, file: pb.PlannedFile) -> Path:
    parts = PurePosixPath(file.path).parts
    if not parts or any(
        part in ("/", "..") or "\\" in part or (os.name == "nt" and ":" in part) for part in parts
    ):
        raise ThreadlineError(
            "bad_plan", f"{file.path!r} would leave {root}.", "Port the session instead."
        )
    return root.joinpath(*parts)


def needed(root: Path, files: Sequence[pb.PlannedFile], content: Content) -> list[pb.PlannedFile]:
    """The files that must be written.

    Those that are not there yet. It refuses when another file is in the way.
    """
    wanted = []
    for file in files:
        path = path_of(root, file)
        if not os.path.lexists(path):
            wanted.append(file)
        elif file.placing == pb.PLACING_UNSPECIFIED and not (
            file.zstd or _holds(path, content(file))
        ):
            fix = (
                "threadline never replaces an agent's file."
                " Move it aside, or `port` the session to get a new one."
            )
            raise ThreadlineError("present", f"{path} is there, with other content.", fix)
    return wanted


@contextmanager
def placed(root: Path, files: Sequence[pb.PlannedFile], content: Content) -> Iterator[None]:
    """Put the files in place, for good once the block ends.

    A fault here, or in the caller's block, takes everything back.
    """
    with _interruptible(), ExitStack() as undo:
        drafts = [_drafted(path_of(root, file), _encoded(file, content), undo) for file in files]
        # The transcript comes last, so that an agent never finds it without its side files.
        for file, draft in reversed(list(zip(files, drafts, strict=True))):
            _publish(draft, path_of(root, file))
            undo.callback(path_of(root, file).unlink, missing_ok=True)
        yield
        undo.pop_all()


def _holds(path: Path, blocks: Iterable[bytes]) -> bool:
    digest = sha256()
    for block in blocks:
        digest.update(block)
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file_digest(file, "sha256").digest() == digest.digest()


def _encoded(file: pb.PlannedFile, content: Content) -> Iterator[bytes]:
    blocks = iter(content(file))
    if not file.zstd:
        yield from blocks
        return
    import zstandard

    first, newline, rest = next(blocks, b"").partition(b"\n")
    yield zstandard.compress(first + newline)
    compressor = zstandard.ZstdCompressor().compressobj()
    is_empty = True
    for block in filter(None, chain([rest], blocks)):
        is_empty = False
        yield compressor.compress(block)
    yield b"" if is_empty else compressor.flush()


def _make_folders(folder: Path, undo: ExitStack) -> None:
    for one in reversed([one for one in (folder, *folder.parents) if not one.exists()]):
        one.mkdir(mode=0o700, exist_ok=True)
        undo.callback(_remove_if_empty, one)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _drafted(path: Path, blocks: Iterable[bytes], undo: ExitStack) -> Path:
    _make_folders(path.parent, undo)
    draft = path.with_name(f".threadline-{os.urandom(6).hex()}")
    undo.callback(draft.unlink, missing_ok=True)
    with open(draft, "xb", opener=_private) as file:
        file.writelines(blocks)
        file.flush()
        os.fsync(file.fileno())
    return draft


def _publish(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)  # Unlike a rename, it fails when the name is taken.
    except FileExistsError:
        raise
    except OSError:  # The file system has no links.
        if os.path.lexists(path):
            raise
        draft.rename(path)
    draft.unlink(missing_ok=True)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


@contextmanager
def _interruptible() -> Iterator[None]:
    """Treat SIGTERM as an interruption within the block.

    A termination then unwinds as Ctrl-C does.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
