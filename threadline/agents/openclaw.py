"""OpenClaw"""

from pathlib import Path

from threadline.agents import Agent, Commands
from threadline.places import Places


def _roots(places: Places) -> list[Path]:
    earlier = [places.home / name for name in (".clawdbot", ".moltbot", ".kimi_openclaw")]
    return [places.moved("OPENCLAW_STATE_DIR", ".openclaw"), *earlier]


AGENT = Agent(
    "openclaw",
    roots=_roots,
    variables=("OPENCLAW_STATE_DIR",),
    commands=Commands("openclaw", resume="chat --session {id}", start="chat", rank=190),
    has_writer=True,
)
