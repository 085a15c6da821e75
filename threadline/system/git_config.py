"""Reads a repository's origin as git would, without running git."""

import io
import os
from contextlib import suppress
from functools import partial
from pathlib import Path

from dulwich.config import ConfigFile, StackedConfig, apply_instead_of, match_glob_pattern

_LARGEST_FILE = 4 << 20


def origin(common_dir: Path, git_dir: Path, branch: str) -> str:
    """The address that `git remote get-url origin` prints. Empty when there is none."""
    own = _load(common_dir / "config", git_dir, branch)
    try:
        address = next(iter(own.get_multivar(("remote", "origin"), "url"))).decode(
            "utf-8", "replace"
        )
    except (KeyError, StopIteration):
        return ""
    personal = [_load(path, git_dir, branch) for path in _personal_files()]
    with suppress(ValueError, IndexError):  # A `url` section that is not UTF-8, or has no name.
        return apply_instead_of(StackedConfig([*personal, own]), address)
    return address


def _personal_files() -> list[Path]:
    home = Path.home()
    return [
        Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "git/config"),
        home / ".gitconfig",
    ]


def _load(path: Path, git_dir: Path, branch: str) -> ConfigFile:
    """A file that is absent or malformed says nothing."""
    conditions = {
        "gitdir:": partial(_is_in, git_dir, path.parent, False),
        "gitdir/i:": partial(_is_in, git_dir, path.parent, True),
        "onbranch:": partial(_matches, branch),
    }
    try:
        return ConfigFile.from_path(path, file_opener=_open, condition_matchers=conditions)
    except (OSError, ValueError, IndexError):
        return ConfigFile()


def _open(path: str | os.PathLike[str]) -> io.BytesIO:
    """Reads a config file, if it is a regular file.

    An include can name anything, and reading a pipe or a device would never end.
    """
    file = Path(path)
    if not file.is_file():
        raise FileNotFoundError(file)
    with file.open("rb") as opened:
        return io.BytesIO(opened.read(_LARGEST_FILE))


def _is_in(git_dir: Path, config_folder: Path, ignore_case: bool, pattern: str) -> bool:
    if pattern.startswith("~/"):
        pattern = Path.home().resolve().as_posix() + pattern[1:]
    elif pattern.startswith("./"):
        pattern = config_folder.resolve().as_posix() + pattern[1:]
    elif not Path(pattern).anchor:
        pattern = f"**/{pattern}"
    folder = git_dir.resolve().as_posix()
    if ignore_case:
        return _matches(folder.lower(), pattern.lower())
    return _matches(folder, pattern)


def _matches(name: str, pattern: str) -> bool:
    if pattern.endswith("/"):
        pattern += "**"
    return bool(name) and match_glob_pattern(name, pattern)
