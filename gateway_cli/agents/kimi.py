"""Kimi Code and kimi-cli"""

from pathlib import Path

from threadline.system import agent_settings


def port_facts(folder: Path, cwd: str) -> dict[str, str]:
    """The model that Kimi is set to use, since a session names its own."""
    settings = agent_settings.read(folder / "config.toml")
    return {"model": agent_settings.text(settings, "default_model")}
