"""ZCode"""

from pathlib import Path

from threadline.agents import Agent, Commands
from threadline.places import Places


def _roots(places: Places) -> list[Path]:
    home = places.home / ".zcode"
    named = places.named_by("ZCODE_SESSION_DB_PATH") or places.named_by("ZCODE_SESSION_DB")
    return [home, *(named or places.named_in(home / "cli/config.json", "sessionDbPath"))]


AGENT = Agent(
    "zcode",
    roots=_roots,
    variables=("ZCODE_SESSION_DB", "ZCODE_SESSION_DB_PATH"),
    commands=Commands("zcode", resume="--resume {id}", rank=180),
)
