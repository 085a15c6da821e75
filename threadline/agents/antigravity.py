"""Antigravity"""

from pathlib import Path

from threadline.agents import Agent, Commands
from threadline.places import Places


def _roots(places: Places) -> list[Path]:
    return [places.home / f".gemini/antigravity{kind}" for kind in ("", "-ide", "-cli")]


AGENT = Agent(
    "antigravity", roots=_roots, commands=Commands("agy", resume="--conversation {id}", rank=170)
)
