"""Reads and writes settings files, keeping their links, modes, byte order marks and
line endings.
"""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gateway_cli.install.editors.entry import Unexpected
from threadline.errors import ThreadlineError

_BOM = b"\xef\xbb\xbf"


@contextmanager
def blamed_on(path: Path) -> Iterator[None]:
    try:
        yield
    except Unexpected as fault:
        fix = "It was left as it is. Correct it or move it aside, then run the command again."
        raise ThreadlineError("bad_agent_settings", f"{path} {fault}.", fix) from None
    except OSError as fault:
        message = f"{path} cannot be used: {fault.strerror or fault}."
        raise ThreadlineError("io", message, "Check the path and its permissions.") from None


def target(path: Path) -> Path:
    return Path(os.path.realpath(path))


def read_bytes(path: Path) -> bytes | None:
    with blamed_on(path):
        try:
            if not stat.S_ISREG(path.stat().st_mode):
                raise Unexpected("is not a regular file")
            return path.read_bytes()
        except FileNotFoundError:
            return None


def read(path: Path) -> str:
    with blamed_on(path):
        return decode(read_bytes(path))


def decode(data: bytes | None) -> str:
    try:
        text = (data or b"").decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Unexpected("is not UTF-8 text") from None
    return text.replace("\r\n", "\n") if _is_crlf(data or b"") else text


def encode(text: str, like: bytes | None) -> bytes:
    data = (text.replace("\n", "\r\n") if _is_crlf(like or b"") else text).encode()
    return _BOM + data if like and like.startswith(_BOM) else data


def check_writable(path: Path, instead: str = "make the change there") -> None:
    """Refuse a file that is read-only.

    Replacing a file needs no leave to write it, but a read-only one is meant to stay.
    """
    if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        fix = f"Make it writable. If another tool manages it, {instead}."
        raise ThreadlineError("io", f"{path} is read-only.", fix)


def write(path: Path, data: bytes) -> None:
    """Replace a file in one step.

    A new file is private. The draft's name matches no pattern that an agent loads.
    """
    path = target(path)
    draft = path.with_name(f".threadline-{os.urandom(4).hex()}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            old = path.stat()
            if sys.platform != "win32":
                with suppress(PermissionError):
                    os.chown(draft, old.st_uid, old.st_gid)
            draft.chmod(stat.S_IMODE(old.st_mode))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _is_crlf(data: bytes) -> bool:
    return 0 < data.count(b"\r\n") == data.count(b"\n")
