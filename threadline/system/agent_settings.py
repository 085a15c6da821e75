"""Reads agents' own settings files. Their JSON may have comments and trailing commas."""

import json
import re
from pathlib import Path
from typing import Any

COMMENT = r"//[^\r\n]*|/\*.*?\*/"
STRING = r'"(?:[^"\\]++|\\.)*+"'
_STRING_OR_COMMENT = rf"(?s)({STRING})|{COMMENT}"
_STRING_OR_LAST_COMMA = rf"(?s)({STRING}|[\[{{,]\s*,)|,(?=\s*[\]}}])"


def parse_json(content: str | bytes) -> Any:
    """The value of a settings file, or an empty object if it has none. Raises ValueError."""
    try:
        return json.loads(content)
    except ValueError:
        text = content if isinstance(content, str) else content.decode("utf-8-sig", "replace")
    text = re.sub(_STRING_OR_COMMENT, _kept_or_blanked, text)
    text = re.sub(_STRING_OR_LAST_COMMA, _kept_or_blanked, text)
    return json.loads(text) if text.strip(" \t\r\n") else {}


def read(file: Path) -> dict[str, Any]:
    """The settings in a JSON or TOML file.

    A file that cannot be read is for its agent to complain of, and counts as empty.
    """
    try:
        if not file.is_file():
            return {}
        if file.suffix == ".toml":
            import tomllib

            return tomllib.loads(file.read_text("utf-8-sig"))
        settings = parse_json(file.read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return settings if isinstance(settings, dict) else {}


def table(settings: dict[str, Any], key: str) -> dict[str, Any]:
    """The object under a key. Empty when the key holds anything else."""
    value = settings.get(key)
    return value if isinstance(value, dict) else {}


def text(settings: dict[str, Any], key: str) -> str:
    """The string under a key. Empty when the key holds anything else."""
    value = settings.get(key)
    return value if isinstance(value, str) else ""


def find(file: Path, key: str) -> object:
    """The value of a key at any depth, since agents regroup their settings between versions."""
    tables = [read(file)]
    for settings in tables:
        if key in settings:
            return settings[key]
        tables.extend(value for value in settings.values() if isinstance(value, dict))
    return None


def _kept_or_blanked(match: re.Match[str]) -> str:
    # Blanks keep the line and column of an error right.
    return match[1] or re.sub(r"[^\n]", " ", match[0])
