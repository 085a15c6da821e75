"""Hermes"""

from pathlib import Path

from threadline.agents import Agent, Commands
from threadline.places import Places


def _roots(places: Places) -> list[Path]:
    roots = [places.moved("HERMES_HOME", ".hermes")]
    if places.platform == "win32":
        roots.append(places.native_apps / "hermes")
    return roots


AGENT = Agent(
    "hermes",
    roots=_roots,
    variables=("HERMES_HOME",),
    commands=Commands("hermes", resume="--resume {id}", rank=150),
    has_writer=True,
)
