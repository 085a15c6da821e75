"""Which repository a folder belongs to.

git's files are read directly: running git in a folder named by a transcript would obey that
folder's configuration, and git refuses folders that another user owns.
"""

import re
from pathlib import Path
from typing import NamedTuple

# No folder has a longer one, and walking up a path costs the square of its length.
LONGEST_PATH = 4096
_ORIGIN = re.compile(r'^\s*\[remote "origin"\][^\[]*?^\s*url\s*=\s*"?([^"\n]+)', re.MULTILINE)
_ADDRESS = re.compile(r"(?:[a-z+]+://)?(?:[^/]*@)?([^/:]{2,})(?::\d+(?=/))?[:/]+(.+)", re.IGNORECASE)


class Repository(NamedTuple):
    root: str
    worktree: str
    remote: str
    branch: str
    """Empty when the head is detached."""


def find(folder: str) -> Repository | None:
    """The repository around a folder, which need not exist any more."""
    try:
        start = Path(folder)
        if not start.is_absolute() or len(folder) > LONGEST_PATH:
            return None
        start = start.resolve()
        for place in (start, *start.parents):
            # A home under version control says nothing about the projects below it.
            if place != start and place == Path.home():
                return None
            if (place / ".git").exists():
                return _describe(place)
    except (OSError, ValueError, RuntimeError):
        pass
    return None


def linked_worktrees(root: str) -> list[str]:
    """The other work trees that a main checkout or a bare repository knows of. They need not exist any more."""
    git_dir = Path(root, ".git")
    try:
        records = (git_dir if git_dir.is_dir() else Path(root)).glob("worktrees/*/gitdir")
        named = [record.parent / text for record in records if (text := _read(record).strip())]
        return sorted(str(path.resolve().parent) for path in named)
    except (OSError, ValueError, RuntimeError):
        return []


def normal_remote(url: str) -> str:
    """HOST/PATH for any spelling of a remote, without credentials. Empty for a local one."""
    match = None if url.startswith(("file:", ".")) else _ADDRESS.match(url.strip())
    return f"{match[1].lower()}/{match[2].rstrip('/').removesuffix('.git')}" if match else ""


def _describe(worktree: Path) -> Repository:
    root, git_dir = worktree, worktree / ".git"
    if git_dir.is_file():
        git_dir = worktree / _read(git_dir).removeprefix("gitdir:").strip()
    head = _read(git_dir / "HEAD").strip()
    if common := _read(git_dir / "commondir").strip():
        git_dir = (git_dir / common).resolve()
        root = git_dir.parent if git_dir.name == ".git" else git_dir
    # A repository that keeps its refs in a reftable has this stand-in for a head.
    branch = head.partition("ref: refs/heads/")[2].removesuffix(".invalid")
    origin = _ORIGIN.search(_read(git_dir / "config"))
    return Repository(str(root), str(worktree), normal_remote(origin[1]) if origin else "", branch)


def _read(path: Path) -> str:
    return path.read_text("utf-8", "replace") if path.is_file() else ""
