"""DeepSeek Harness"""

from threadline.agents import Agent, Commands

AGENT = Agent(
    "dsh",
    roots=lambda places: [places.moved("DSH_HOME", ".dsh")],
    variables=("DSH_HOME",),
    commands=Commands("dsh", resume=None, start="web", rank=210),
    session_folders=("sessions",),
    has_writer=True,
)
