"""Hermes"""

import re
from contextlib import suppress
from pathlib import Path


def port_facts(folder: Path, cwd: str) -> dict[str, str]:
    """The active profile, since each has a database of its own."""
    with suppress(OSError, ValueError):
        profile = (folder / "active_profile").read_text("utf-8").strip()
        if profile != "default" and re.fullmatch(r"[\w-]+", profile):
            return {"profile": profile}
    return {}
