"""The instruction files that a session's old folder has and its new one lacks."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

_NAMES = (
    "AGENTS.md",
    "CLAUDE.md",
    "CLAUDE.local.md",
    "GEMINI.md",
    "QWEN.md",
    ".cursorrules",
    ".clinerules",
)


def lacking(old: str, new: str) -> list[Path]:
    """The instruction files that only the old folder has.

    A transcript named the old folder, so no link in it is followed.
    """
    with suppress(OSError):
        files = [Path(old, name) for name in _NAMES] if old else []
        return [
            one
            for one in files
            if one.is_file() and not one.is_symlink() and not os.path.lexists(Path(new, one.name))
        ]
    return []


def copy(files: list[Path], new: str) -> None:
    for file in files:
        with file.open("rb") as source, Path(new, file.name).open("xb") as made:
            shutil.copyfileobj(source, made)
