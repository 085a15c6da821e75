"""OpenCode"""

from pathlib import Path

from threadline.agents import Agent, Commands
from threadline.places import Places


def _roots(places: Places) -> list[Path]:
    data = places.xdg_data / "opencode"
    return [data, *(data / database for database in places.named_by("OPENCODE_DB"))]


AGENT = Agent(
    "opencode",
    roots=_roots,
    variables=("OPENCODE_DB",),
    commands=Commands("opencode", resume="--session {id}", start="--prompt {prompt}", rank=30),
    has_writer=True,
    relative_variables=("OPENCODE_DB",),
    hue=4,
)
