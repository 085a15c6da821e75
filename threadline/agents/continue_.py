"""Continue"""

from threadline.agents import Agent, Commands

AGENT = Agent(
    "continue",
    roots=lambda places: [places.moved("CONTINUE_GLOBAL_DIR", ".continue")],
    variables=("CONTINUE_GLOBAL_DIR",),
    commands=Commands("cn", resume="--fork {id}", start="{prompt}", rank=130),
    session_folders=("sessions",),
    has_writer=True,
)
