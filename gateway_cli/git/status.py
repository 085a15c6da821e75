"""Asks git which files of a work tree have uncommitted changes."""

import os
from pathlib import Path

from gateway_cli.git import filters as git_filtered
from gateway_cli.git import run as git_process
from threadline.errors import ThreadlineError

_PATIENCE_SECONDS = 10
_DEEPEST_SUBMODULE = 8
# Left to itself, git would look into each submodule under that one's own settings, filters
# included.
_STATUS = ("status", "--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=dirty")
# How many fields come before the path, by a line's first character.
_FIELDS = {b"1": 8, b"u": 10, b"?": 1}


def dirty(worktree: str, untracked: bool = True, depth: int = 0) -> list[bytes]:
    """The paths that `git status` lists. It raises when git cannot tell."""
    arguments = _STATUS if untracked else (*_STATUS, "--untracked-files=no")
    answer = git_process.run_on_files(worktree, arguments, _PATIENCE_SECONDS)
    if answer.returncode:
        raise ThreadlineError(
            "git", f"git status failed in {worktree}.", "Check that it works there."
        )
    submodules = _submodules(worktree)
    paths, only_in_content = [], []
    for line in answer.stdout.split(b"\0"):
        if line[:1] not in _FIELDS:
            continue
        *fields, path = line.split(b" ", _FIELDS[line[:1]])
        is_unstaged = line.startswith(b"1 .M ")
        if is_unstaged and submodules.get(path) == b"all":
            continue
        paths.append(path)
        # The two are its modes in the index and in the work tree.
        if is_unstaged and fields[4] == fields[5]:
            only_in_content.append(path)
    unchanged = git_filtered.unchanged(worktree, only_in_content)
    paths = [path for path in paths if path not in unchanged]
    for path, ignored in submodules.items():
        folder = Path(worktree, os.fsdecode(path))
        if path in paths or ignored in (b"all", b"dirty") or depth == _DEEPEST_SUBMODULE:
            continue
        if _is_checked_out(folder) and dirty(
            str(folder), untracked and ignored != b"untracked", depth + 1
        ):
            paths.append(path)
    return paths


def _is_checked_out(folder: Path) -> bool:
    return not folder.is_symlink() and os.path.lexists(folder / ".git")


def _submodules(worktree: str) -> dict[bytes, bytes]:
    """Each one's path, and which of its changes git is set to ignore."""
    entries = git_process.run(
        worktree, ["ls-files", "-z", "--stage"], _PATIENCE_SECONDS
    ).stdout.split(b"\0")
    paths = [entry.partition(b"\t")[2] for entry in entries if entry.startswith(b"160000 ")]
    if not paths:
        return {}
    settings = _settings(worktree, "--file", ".gitmodules") | _settings(worktree)
    found = dict.fromkeys(paths, settings.get(b"diff.ignoresubmodules", b"none"))
    for key, path in settings.items():
        if key.startswith(b"submodule.") and key.endswith(b".path") and path in found:
            found[path] = settings.get(key.removesuffix(b"path") + b"ignore", found[path])
    return found


def _settings(worktree: str, *source: str) -> dict[bytes, bytes]:
    listed = git_process.run(
        worktree, ["config", *source, "-z", "--list"], _PATIENCE_SECONDS
    ).stdout
    pairs = (entry.partition(b"\n") for entry in listed.split(b"\0"))
    return {key: value for key, _, value in pairs}
