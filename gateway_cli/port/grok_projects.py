"""Grok's default model, and the folder that it made for a project whose path is too long to be its
name.
"""

from contextlib import suppress
from pathlib import Path

from gateway_cli.port import default_models


def facts(folder: Path, cwd: str) -> dict[str, str]:
    found = default_models.grok(folder)
    for marker in folder.glob("sessions/*/.cwd"):
        with suppress(OSError):
            if marker.read_text("utf-8", "replace") == cwd:
                found["project_folder"] = marker.parent.name
    return found
