"""Kimi Code and kimi-cli"""

from pathlib import Path

from threadline.agents import Agent, Commands
from threadline.places import Places


def _roots(places: Places) -> list[Path]:
    return [places.moved("KIMI_CODE_HOME", ".kimi-code"), places.moved("KIMI_SHARE_DIR", ".kimi")]


AGENT = Agent(
    "kimi",
    roots=_roots,
    variables=("KIMI_CODE_HOME", "KIMI_SHARE_DIR"),
    commands=Commands("kimi", resume="--session {id}", rank=140),
    session_folders=("sessions",),
    has_writer=True,
)
