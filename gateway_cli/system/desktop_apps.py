"""Chat apps that are installed on this machine and whose history cannot be read.

None of their files is opened.
"""

import os
from pathlib import Path
from typing import NamedTuple

from threadline.agents import claude
from threadline.places import Places


class App(NamedTuple):
    name: str
    path: str
    reason: str
    fix: str


def installed(places: Places) -> list[App]:
    found = [
        App(
            "Claude",
            str(folder),
            "Its chats are kept on Anthropic's servers."
            " Only its agent sessions are on disk, and `claude` reads those.",
            "Request an export under Settings, Export data, then run `threadline"
            " import` on the zip.",
        )
        for folder in claude.desktop_folders(places)
        if os.path.isdir(folder)  # noqa: PTH112 (pathlib raises when access is denied)
    ]
    fix = (
        "Request an export under Settings, Data controls, then run `threadline import` on the zip."
    )
    on_macos = places.home / "Library/Application Support/com.openai.chat"
    if os.path.isdir(on_macos):  # noqa: PTH112
        chats = sum(1 for _ in on_macos.glob("conversations-*/*.data"))
        reason = f"Its chats ({chats:,} here) are encrypted with a key that only the app can get."
        found.append(App("ChatGPT", str(on_macos), reason, fix))
    for folder in Path(places.moved("LOCALAPPDATA", "AppData/Local"), "Packages").glob(
        "OpenAI.ChatGPT-Desktop_*"
    ):
        found.append(
            App("ChatGPT", str(folder), "It keeps no history on disk that can be read.", fix)
        )
    return found
