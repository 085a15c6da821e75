"""Zed"""

from pathlib import Path

from threadline.agents import Agent
from threadline.places import Places


def _roots(places: Places) -> list[Path]:
    if places.platform in ("darwin", "win32"):
        return [places.native_apps / "Zed"]
    return [
        places.xdg_data / "zed",
        places.moved("FLATPAK_XDG_DATA_HOME", ".var/app/dev.zed.Zed/data") / "zed",
    ]


AGENT = Agent("zed", roots=_roots, variables=("FLATPAK_XDG_DATA_HOME",))
