"""Goose"""

from pathlib import Path

from threadline.agents import Agent, Commands
from threadline.places import Places


def _roots(places: Places) -> list[Path]:
    if root := places.variable("GOOSE_PATH_ROOT"):
        return [root / "data"]
    if places.platform == "win32":
        return [places.desktop_apps / "Block/goose/data"]
    others = ["Block/goose"]
    if places.platform == "darwin":
        others += ["Block.block.goose", "goose"]
    return [places.xdg_data / "goose", *(places.native_apps / name for name in others)]


AGENT = Agent(
    "goose",
    roots=_roots,
    variables=("GOOSE_PATH_ROOT",),
    commands=Commands(
        "goose",
        resume="session --resume --session-id {id}",
        start="run --interactive --text {prompt}",
        rank=110,
    ),
)
