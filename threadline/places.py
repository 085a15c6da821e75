"""The folders in which programs keep their data, for a given home and system."""

import json
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from threadline.system import agent_settings

PLATFORMS = ("linux", "darwin", "win32")
SYSTEM_VARIABLES = ("APPDATA", "LOCALAPPDATA", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
VS_CODE = ("Code", "Code - Insiders", "VSCodium")
VS_CODE_FORKS = (*VS_CODE, "Cursor", "Windsurf")


class Places:
    """The standard folders of one client's environment."""

    def __init__(self, environment: Mapping[str, str], platform: str = sys.platform) -> None:
        self._environment = environment
        self.platform = platform
        self.home = Path(environment["HOME"])

    def variable(self, name: str) -> Path | None:
        return Path(value) if (value := self._environment.get(name)) else None

    def named_by(self, *variables: str) -> list[Path]:
        """The paths in those of the variables that are set."""
        return [path for name in variables if (path := self.variable(name))]

    def moved(self, name: str, default: str) -> Path:
        """The folder that a variable names, or else this one in the home."""
        return self.variable(name) or self.home / default

    @property
    def xdg_config(self) -> Path:
        return self.moved("XDG_CONFIG_HOME", ".config")

    @property
    def xdg_data(self) -> Path:
        return self.moved("XDG_DATA_HOME", ".local/share")

    @property
    def desktop_apps(self) -> Path:
        """Where Electron apps keep their data."""
        if self.platform == "darwin":
            return self.home / "Library/Application Support"
        if self.platform == "win32":
            return self.moved("APPDATA", "AppData/Roaming")
        return self.xdg_config

    @property
    def native_apps(self) -> Path:
        """Where other programs that follow the system's custom keep theirs."""
        if self.platform == "darwin":
            return self.desktop_apps
        if self.platform == "win32":
            return self.moved("LOCALAPPDATA", "AppData/Local")
        return self.xdg_data

    def editors(self, names: Iterable[str]) -> list[Path]:
        """The `User` folders of VS Code and its kin, and of its remote server."""
        return [
            *(self.desktop_apps / name / "User" for name in names),
            self.home / ".vscode-server/data/User",
        ]

    def named_in(self, file: Path, key: str = "") -> list[Path]:
        """The path that an agent's own settings give for a key, or that a file holds alone."""
        path = agent_settings.find(file, key) if key else _only_value(file)
        if not isinstance(path, str) or not path or "\0" in path:
            return []
        if path.startswith(("~/", "~\\")):
            return [self.home / path[2:]]
        return [file.parent / path]


def _only_value(file: Path) -> object:
    try:
        text = file.read_text("utf-8-sig", "replace").strip() if file.is_file() else ""
        return json.loads(text) if text.startswith('"') else text
    except (OSError, ValueError):
        return None
