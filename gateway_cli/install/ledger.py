"""Backups, and what `remove` must know to leave things as they were found.

All of it is in the data directory, where no agent loads it and no dotfiles repository picks it up.
"""

import hashlib
import json
import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from gateway_cli.install import files
from threadline.config.data_dir import DataDir

_BACKUPS_KEPT = 5


class Origin(NamedTuple):
    data: bytes | None
    """The file before anything of ours was in it. None if we made it."""
    rest: str
    """A digest of the file with our entries taken out again.

    While that holds, nobody else has changed it.
    """


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


class Ledger:
    def __init__(self, data: DataDir) -> None:
        self._root = data.agent_settings
        self._made_folders = self._root / "folders.json"

    def back_up(self, path: Path, data: bytes) -> Path:
        backup = self._folder(path) / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}.bak"
        self._write(backup, data)
        for old in sorted(backup.parent.glob("*.bak"))[:-_BACKUPS_KEPT]:
            old.unlink()
        return backup

    def origin(self, path: Path) -> Origin | None:
        folder = self._folder(path)
        with suppress(OSError, ValueError, KeyError, TypeError):
            record = json.loads((folder / "origin.json").read_bytes())
            return Origin(
                (folder / "original").read_bytes() if record["existed"] else None, record["rest"]
            )
        return None

    def keep_origin(self, path: Path, origin: Origin) -> None:
        if origin.data is not None:
            self._write(self._folder(path) / "original", origin.data)
        record = {"path": str(path), "existed": origin.data is not None, "rest": origin.rest}
        self._write(self._folder(path) / "origin.json", json.dumps(record).encode())

    def drop_origin(self, path: Path) -> None:
        for name in ("origin.json", "original"):
            (self._folder(path) / name).unlink(missing_ok=True)

    def make_folders_for(self, path: Path) -> None:
        missing = [folder for folder in path.parents if not folder.exists()]
        if missing:
            self._keep_folders({*self._folders(), *missing})
        for folder in reversed(missing):
            folder.mkdir(mode=0o700, exist_ok=True)

    def remove_folders_of(self, path: Path) -> None:
        """Remove the folders above a file. Those that we made, once they are empty."""
        made = self._folders()
        with suppress(OSError):
            for folder in path.parents:
                if folder not in made and not (path.name == "SKILL.md" and folder == path.parent):
                    break
                folder.rmdir()
        self._keep_folders({folder for folder in made if folder.exists()})

    def _folders(self) -> set[Path]:
        with suppress(OSError, ValueError, TypeError):
            names: Any = json.loads(self._made_folders.read_bytes())
            return set(map(Path, names))
        return set()

    def _keep_folders(self, folders: set[Path]) -> None:
        self._write(self._made_folders, json.dumps(sorted(map(str, folders))).encode())

    def _folder(self, path: Path) -> Path:
        name = f"{path.parent.name.lstrip('.')}-{path.name.lstrip('.')}"
        return self._root / f"{name}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:8]}"

    def _write(self, path: Path, data: bytes) -> None:
        for folder in (self._root, path.parent):
            folder.mkdir(mode=0o700, exist_ok=True)
        files.write(path, data)
