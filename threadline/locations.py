"""Where each agent keeps its history."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from threadline.errors import usage

# What a client sends to the worker. Only these, since the rest of an environment holds secrets.
VARIABLES = ("APPDATA", "XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME")


def client_environment() -> dict[str, str]:
    """This process's home and agent-home variables, made absolute."""
    named = {name: value for name in VARIABLES if (value := os.environ.get(name))}
    return {"HOME": str(Path.home())} | {
        name: str(Path(value).expanduser().absolute()) for name, value in named.items()
    }


class Places:
    """The standard folders of one client's environment."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self.home = Path(environment["HOME"])

    def variable(self, name: str) -> Path | None:
        return Path(value) if (value := self._environment.get(name)) else None

    @property
    def xdg_config(self) -> Path:
        return self.variable("XDG_CONFIG_HOME") or self.home / ".config"

    @property
    def desktop_apps(self) -> Path:
        """Where Electron apps keep their data."""
        if sys.platform == "darwin":
            return self.home / "Library/Application Support"
        if sys.platform == "win32":
            return self.variable("APPDATA") or self.home / "AppData/Roaming"
        return self.xdg_config


def _claude(places: Places) -> list[Path]:
    homes = [places.home / ".claude", places.xdg_config / "claude"]
    if chosen := places.variable("CLAUDE_CONFIG_DIR"):
        homes = [chosen]
    return [*homes, places.desktop_apps / "Claude/local-agent-mode-sessions"]


def _codex(places: Places) -> list[Path]:
    return [places.variable("CODEX_HOME") or places.home / ".codex"]


ROOTS: dict[str, Callable[[Places], list[Path]]] = {"claude": _claude, "codex": _codex}


def check_providers(names: Iterable[str]) -> None:
    for name in names:
        if name not in ROOTS:
            raise usage(f"There is no provider named {name!r}.", f"Choose from: {', '.join(ROOTS)}.")
