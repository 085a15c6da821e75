"""Kiro"""

from pathlib import Path

from threadline.agents import Agent, Commands
from threadline.places import Places


def _roots(places: Places) -> list[Path]:
    users = (places.desktop_apps / "Kiro/User", places.home / ".kiro-server/data/User")
    ide = [user / "globalStorage/kiro.kiroagent" for user in users]
    return [places.moved("KIRO_HOME", ".kiro"), places.native_apps / "kiro-cli", *ide]


AGENT = Agent(
    "kiro",
    roots=_roots,
    variables=("KIRO_HOME",),
    commands=Commands(
        "kiro-cli",
        resume="chat --resume-id {id}",
        start="chat {prompt}",
        stores=("cli", "cli-database"),
        rank=100,
    ),
    session_folders=("sessions",),
)
