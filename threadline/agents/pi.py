"""pi"""

from pathlib import Path

from threadline.agents import Agent, Commands
from threadline.places import Places


def _roots(places: Places) -> list[Path]:
    home = places.moved("PI_CODING_AGENT_DIR", ".pi/agent")
    return [home, *places.named_by("PI_CODING_AGENT_SESSION_DIR")]


AGENT = Agent(
    "pi",
    roots=_roots,
    variables=("PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"),
    commands=Commands("pi", resume="--session {id}", start="{prompt}", rank=90),
    session_folders=("sessions",),
    has_writer=True,
    hue=7,
)
