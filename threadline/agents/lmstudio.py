"""LM Studio"""

from pathlib import Path

from threadline.agents import Agent, first_present_root
from threadline.places import Places


def _roots(places: Places) -> list[Path]:
    pointed = places.named_in(places.home / ".lmstudio-home-pointer")
    return [*pointed, places.home / ".lmstudio", places.home / ".cache/lm-studio"]


AGENT = Agent(
    "lmstudio",
    roots=_roots,
    session_folders=("conversations",),
    has_writer=True,
    destination=first_present_root,
)
