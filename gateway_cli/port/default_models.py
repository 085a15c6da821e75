"""The model that an agent is set to use, for the agents whose sessions name their own."""

import json
import tomllib
from collections.abc import Callable
from pathlib import Path


def grok(folder: Path) -> dict[str, str]:
    return {"model": _setting(folder / "config.toml", tomllib.loads, "models", "default")}


def kimi(folder: Path, _cwd: str) -> dict[str, str]:
    return {"model": _setting(folder / "config.toml", tomllib.loads, "default_model")}


def pi(folder: Path, _cwd: str) -> dict[str, str]:
    keys = {"provider": "defaultProvider", "model": "defaultModel"}
    return {fact: _setting(folder / "settings.json", json.loads, key) for fact, key in keys.items()}


def _setting(file: Path, parse: Callable[[str], object], *keys: str) -> str:
    """Empty when it is not set. A file that cannot be read is for its agent to complain of."""
    try:
        value = parse(file.read_text("utf-8-sig"))
    except (OSError, ValueError):
        return ""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else ""
