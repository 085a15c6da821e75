"""Amp"""

from threadline.agents import Agent, Commands

AGENT = Agent(
    "amp",
    roots=lambda places: [places.xdg_data / "amp", *places.named_by("AMP_DATA_DIR")],
    variables=("AMP_DATA_DIR",),
    commands=Commands("amp", resume="threads continue {id}", rank=200),
    session_folders=("threads",),
)
