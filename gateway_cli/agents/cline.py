"""Cline"""

from pathlib import Path


def port_facts(folder: Path, cwd: str) -> dict[str, str]:
    """Cline's folder, since a manifest names its messages by their whole path."""
    return {"folder": str(folder)}
