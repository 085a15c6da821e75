"""Roo Code"""

from pathlib import Path

from threadline.agents import Agent, first_present_root
from threadline.places import VS_CODE_FORKS, Places


def _roots(places: Places) -> list[Path]:
    users = places.editors(VS_CODE_FORKS)
    moved = [
        root
        for user in users
        for root in places.named_in(user / "settings.json", "roo-cline.customStoragePath")
    ]
    extensions = [user / "globalStorage/rooveterinaryinc.roo-cline" for user in users]
    return [places.home / ".vscode-mock/global-storage", *extensions, *moved]


AGENT = Agent(
    "roo", roots=_roots, session_folders=("tasks",), has_writer=True, destination=first_present_root
)
