"""Grok"""

from threadline.agents import Agent, Commands

AGENT = Agent(
    "grok",
    roots=lambda places: [places.moved("GROK_HOME", ".grok")],
    variables=("GROK_HOME",),
    commands=Commands("grok", resume="--resume {id}", start="-s {session} {prompt}", rank=80),
    session_folders=("sessions",),
    has_writer=True,
    session_variable="GROK_SESSION_ID",
    session_rank=20,
)
