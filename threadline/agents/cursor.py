"""Cursor"""

from pathlib import Path

from threadline.agents import Agent, Commands
from threadline.places import Places


def _roots(places: Places) -> list[Path]:
    config = places.variable("CURSOR_CONFIG_DIR") or places.xdg_config / "cursor"
    return [places.desktop_apps / "Cursor/User", places.home / ".cursor", config]


AGENT = Agent(
    "cursor",
    roots=_roots,
    variables=("CURSOR_CONFIG_DIR",),
    commands=Commands(
        "cursor-agent", resume="--resume {id}", start="{prompt}", stores=("cli",), rank=60
    ),
    hue=3,
)
