"""Unpacks a zip that anyone may have made."""

import errno
import os
import re
import shutil
import stat
import time
import zipfile
import zlib
from pathlib import Path

from ingest_worker.provider_kit.sources import describe_error
from threadline.errors import ThreadlineError
from threadline.text import one_line

MOST_ENTRIES = 200_000
MOST_BYTES = 16 << 30
_HIGHEST_RATIO = 200
# A small zip may compress as well as it likes.
_RATIO_CHECKED_FROM = 64 << 20
_ACCOUNT_EXPORT = re.compile(r"(?:^|/)conversations(?:-\d+)?\.json$")
_AGENT_FILE = re.compile(r"(?:^|/)\.[a-z][^/]*/|\.(?:jsonl|zstd?|db|sqlite3?|vscdb|history\.md)$")
_BAD_NAMES = (errno.EEXIST, errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG)
HISTORY_ENDINGS = (
    *(".json", ".jsonl", ".chat", ".history.md", ".zst", ".zstd", ".zip"),
    *(".db", ".sqlite", ".sqlite3", ".vscdb"),
)


class Unpacker:
    """Unpacks a zip within limits.

    The limits hold for a zip together with the zips inside it.
    """

    def __init__(self, outer: Path) -> None:
        self._outer, self._packed = outer, outer.stat().st_size
        self._entries = self._bytes = 0
        self.refused = False

    def unpack(self, path: Path, folder: Path, shown: str) -> None:
        try:
            self._entries += _declared_entries(path)
            if self._entries > MOST_ENTRIES:
                raise self._refusal(f"it has more than {MOST_ENTRIES:,} entries")
            with zipfile.ZipFile(path) as archive:
                members = self._wanted(archive.infolist())
                self._check_size(sum(member.file_size for member in members), folder)
                for member in members:
                    try:
                        _extract(archive, member, folder / _name(member))
                    except OSError as error:
                        if error.errno not in _BAD_NAMES:
                            raise
                        name = one_line(_name(member), 80)
                        raise zipfile.BadZipFile(
                            f"{name!r} cannot be unpacked ({describe_error(error)})"
                        ) from None
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            NotImplementedError,
            UnicodeDecodeError,
        ) as error:
            fix = "Download or copy it again, or unpack it yourself and import the folder."
            raise ThreadlineError(
                "bad_zip", f"{shown} is a damaged or unusual zip: {error}.", fix
            ) from None

    def _wanted(self, entries: list[zipfile.ZipInfo]) -> list[zipfile.ZipInfo]:
        if len(entries) > MOST_ENTRIES:
            raise self._refusal(f"it has more than {MOST_ENTRIES:,} entries")
        for name in map(_name, entries):
            if name.startswith("/") or re.match(r"[A-Za-z]:", name) or ".." in name.split("/"):
                raise self._refusal(f"the path {one_line(name, 80)!r} leaves its folder")
        files = [
            entry
            for entry in entries
            if not (
                _name(entry).endswith("/")
                or stat.S_ISLNK(entry.external_attr >> 16)
                or "__MACOSX/" in _name(entry)
            )
        ]
        # An account export is mostly media, beside the account's own details.
        if conversations := [entry for entry in files if _ACCOUNT_EXPORT.search(_name(entry))]:
            if not any(_AGENT_FILE.search(_name(entry)) for entry in files):
                folders = tuple(
                    {_name(entry).rpartition("conversations")[0] for entry in conversations}
                )
                others = [
                    one
                    for one in files
                    if _name(one).endswith(".zip") or not _name(one).startswith(folders)
                ]
                files = conversations + others
        elif not any(_name(entry).endswith((*HISTORY_ENDINGS, ".txt")) for entry in files):
            return []
        if any(entry.flag_bits & 1 for entry in files):
            raise self._refusal("it is encrypted")
        return files

    def _check_size(self, size: int, folder: Path) -> None:
        """Refuse a zip that would unpack to too much.

        zipfile stops at the size that an entry declares, so the declared sizes bound what is
        written.
        """
        self._bytes += size
        if self._bytes > MOST_BYTES:
            raise self._refusal(f"it unpacks to more than {MOST_BYTES >> 30} GB")
        if self._bytes > max(_RATIO_CHECKED_FROM, _HIGHEST_RATIO * self._packed):
            raise self._refusal(f"it unpacks to more than {_HIGHEST_RATIO} times its size")
        folder.mkdir(parents=True, exist_ok=True)
        if 2 * size > shutil.disk_usage(folder).free:
            raise self._refusal(
                f"unpacking and archiving its {size >> 20:,} MB would fill the disk"
            )

    def _refusal(self, reason: str) -> ThreadlineError:
        self.refused = True
        fix = "If you trust it, unpack it yourself and import the folder."
        return ThreadlineError("bad_zip", f"{self._outer} is refused: {reason}.", fix)


def _declared_entries(path: Path) -> int:
    """How many entries a zip says that it has.

    Read from the end record, since opening a zip of millions of entries takes long.
    """
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 70_000, 0))
        tail = file.read()
    if (at := tail.rfind(b"PK\6\6")) >= 0 and tail[at + 56 : at + 60] == b"PK\6\7":
        return int.from_bytes(tail[at + 32 : at + 40], "little")
    at = tail.rfind(b"PK\5\6")
    return int.from_bytes(tail[at + 10 : at + 12], "little") if at >= 0 else 0


def _name(entry: zipfile.ZipInfo) -> str:
    name = entry.filename
    if not entry.flag_bits & 0x800:  # Many programs write UTF-8 names without saying so.
        try:
            name = name.encode("cp437").decode()
        except UnicodeError:
            name = entry.filename
    return name.replace("\\", "/")


def _extract(archive: zipfile.ZipFile, member: zipfile.ZipInfo, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with archive.open(member) as packed, target.open("wb") as file:
        shutil.copyfileobj(packed, file)
    # Some formats have no time but their file's.
    modified = time.mktime((*member.date_time, 0, 0, -1))
    os.utime(target, (modified, modified))
