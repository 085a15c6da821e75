"""Cline"""

from pathlib import Path

from threadline.agents import Agent, Commands
from threadline.places import VS_CODE_FORKS, Places


def _roots(places: Places) -> list[Path]:
    data = places.variable("CLINE_DATA_DIR") or places.moved("CLINE_DIR", ".cline") / "data"
    users = places.editors(VS_CODE_FORKS)
    extensions = [user / "globalStorage/saoudrizwan.claude-dev" for user in users]
    return [data, *places.named_by("CLINE_SESSION_DATA_DIR"), *extensions]


AGENT = Agent(
    "cline",
    roots=_roots,
    variables=("CLINE_DATA_DIR", "CLINE_DIR", "CLINE_SESSION_DATA_DIR"),
    commands=Commands("cline", resume="--id {id}", stores=("session",), rank=160),
    session_folders=("sessions", "tasks"),
    has_writer=True,
)
