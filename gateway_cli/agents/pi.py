"""pi"""

from pathlib import Path

from threadline.system import agent_settings


def port_facts(folder: Path, cwd: str) -> dict[str, str]:
    """The model that pi is set to use, since a session names its own."""
    settings = agent_settings.read(folder / "settings.json")
    return {
        "provider": agent_settings.text(settings, "defaultProvider"),
        "model": agent_settings.text(settings, "defaultModel"),
    }
