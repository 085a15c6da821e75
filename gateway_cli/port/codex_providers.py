"""The model provider that Codex is set to.

Its terminal takes no input in a session that names an unknown one.
"""

import os
import sys
import tomllib
from pathlib import Path
from typing import Any

_BUILT_IN = ("openai", "amazon-bedrock", "lmstudio", "ollama")


def facts(folder: Path, _cwd: str) -> dict[str, str]:
    """`provider` is empty for Codex's default.

    `known_providers` has a line for each that a session may name.
    """
    provider, profile = "", ""
    of_profiles: dict[str, str] = {}
    known = set(_BUILT_IN)
    for file in layers(folder):
        settings = _load(file)
        provider = _text(settings, "model_provider") or provider
        known.update(_table(settings, "model_providers"))
        # Before 0.134, the settings could choose a profile.
        # Since then only a flag does, and we print none.
        profile = _text(settings, "profile") or profile
        profiles = _table(settings, "profiles")
        for name in profiles:
            of_profiles[name] = _text(_table(profiles, name), "model_provider") or of_profiles.get(
                name, ""
            )
    return {
        "provider": of_profiles.get(profile) or provider,
        "known_providers": "\n".join(sorted(known)),
    }


def layers(folder: Path) -> list[Path]:
    """A later file overrides an earlier one. A project's settings cannot choose the provider."""
    if sys.platform == "win32":
        system = Path(os.environ.get("PROGRAMDATA", "C:/ProgramData"), "OpenAI/Codex")
        managed = folder
    else:
        system = managed = Path("/etc/codex")
    return [system / "config.toml", folder / "config.toml", managed / "managed_config.toml"]


def _load(file: Path) -> dict[str, Any]:
    """A file that cannot be read is for Codex to complain of."""
    try:
        return tomllib.loads(file.read_text("utf-8-sig"))
    except (OSError, ValueError):
        return {}


def _table(settings: dict[str, Any], key: str) -> dict[str, Any]:
    value = settings.get(key)
    return value if isinstance(value, dict) else {}


def _text(settings: dict[str, Any], key: str) -> str:
    value = settings.get(key)
    return value if isinstance(value, str) else ""
