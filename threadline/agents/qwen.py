"""Qwen Code"""

from pathlib import Path

from threadline.agents import Agent, Commands
from threadline.places import Places


def _roots(places: Places) -> list[Path]:
    home = places.moved("QWEN_HOME", ".qwen")
    moved = places.named_by("QWEN_RUNTIME_DIR")
    return [home, *(moved or places.named_in(home / "settings.json", "runtimeOutputDir"))]


AGENT = Agent(
    "qwen",
    roots=_roots,
    variables=("QWEN_HOME", "QWEN_RUNTIME_DIR"),
    commands=Commands(
        "qwen",
        resume="--resume {id}",
        start="--include-directories {folder} --prompt-interactive {prompt}",
        rank=70,
    ),
    session_folders=("projects",),
    has_writer=True,
    # Its second root, when there is one, is where its sessions have moved.
    destination=lambda roots: roots[-1],
    hue=6,
)
