"""Tells whether files that git stores through a filter, such as Git LFS, have changed, without
running the filter.
"""

import os
import re
from collections.abc import Sequence
from hashlib import file_digest
from pathlib import Path

from gateway_cli.git import run as git_process

_PATIENCE_SECONDS = 10
_INDEX_ENTRY = re.compile(
    rb"\d+ (?P<blob>\w+) 0\t(?P<path>[^\0]+)\0 +ctime: .*\n +mtime: (?P<seconds>\d+):"
    rb"(?P<nanoseconds>\d+)\n"
    rb".*\n.*\n +size: (?P<size>\d+)"
)
_LFS_POINTER = re.compile(
    rb"version https://git-lfs\S+\noid sha256:(?P<digest>\w{64})\nsize (?P<size>\d+)\n"
)


def unchanged(worktree: str, paths: Sequence[bytes]) -> set[bytes]:
    """Those of the paths that have a filter, and still hold what was last staged."""
    filtered = _with_a_filter(worktree, paths)
    if not filtered:
        return set()
    listed = git_process.run(worktree, ["ls-files", "-z", "--stage", "--debug"], _PATIENCE_SECONDS)
    entries = [entry for entry in _INDEX_ENTRY.finditer(listed.stdout) if entry["path"] in filtered]
    pointers = _pointers(
        worktree, [entry["blob"] for entry in entries if filtered[entry["path"]] == b"lfs"]
    )
    found = set()
    for entry in entries:
        file = Path(worktree, os.fsdecode(entry["path"]))
        try:
            if _is_as_staged(file, entry, pointers.get(entry["blob"])):
                found.add(entry["path"])
        except OSError:
            continue
    return found


def _with_a_filter(worktree: str, paths: Sequence[bytes]) -> dict[bytes, bytes]:
    """The paths that git stores through a filter. Each such path, with its filter's name."""
    if not paths:
        return {}
    given = b"".join(path + b"\0" for path in paths)
    answer = git_process.run(
        worktree, ["check-attr", "-z", "--stdin", "filter"], _PATIENCE_SECONDS, given
    )
    fields = answer.stdout.split(b"\0")[:-1]
    filters = zip(fields[::3], fields[2::3], strict=True)
    return {path: name for path, name in filters if name not in (b"unspecified", b"unset", b"set")}


def _pointers(worktree: str, blobs: list[bytes]) -> dict[bytes, re.Match[bytes]]:
    """What Git LFS stores in place of each file."""
    if not blobs:
        return {}
    stored = git_process.run(
        worktree, ["cat-file", "--batch"], _PATIENCE_SECONDS, b"\n".join(blobs) + b"\n"
    ).stdout
    found = {}
    for header in re.finditer(rb"^(\w+) blob \d+\n", stored, re.MULTILINE):
        pointer = _LFS_POINTER.match(stored, header.end())
        if pointer:
            found[header[1]] = pointer
    return found


def _is_as_staged(file: Path, entry: re.Match[bytes], pointer: re.Match[bytes] | None) -> bool:
    stat = file.lstat()
    if not file.is_file():
        return False
    if pointer:
        return stat.st_size == int(pointer["size"]) and _digest(file) == pointer["digest"]
    # Any other filter's result is unknown, so only an untouched file counts.
    # The index keeps 32 bits of a size.
    staged = (int(entry["size"]), int(entry["seconds"]), int(entry["nanoseconds"]))
    return (stat.st_size % 2**32, *divmod(stat.st_mtime_ns, 10**9)) == staged


def _digest(file: Path) -> bytes:
    with file.open("rb") as content:
        return file_digest(content, "sha256").hexdigest().encode()
