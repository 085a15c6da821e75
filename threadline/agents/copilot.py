"""GitHub Copilot"""

from threadline.agents import Agent, Commands
from threadline.places import VS_CODE

AGENT = Agent(
    "copilot",
    roots=lambda places: [places.moved("COPILOT_HOME", ".copilot"), *places.editors(VS_CODE)],
    variables=("COPILOT_HOME",),
    commands=Commands(
        "copilot",
        resume="--resume {id}",
        start="--add-dir {folder} --interactive {prompt}",
        stores=("events", "flat-events"),
        rank=50,
    ),
    session_folders=("session-state",),
    has_writer=True,
    hue=5,
)
