"""Codex"""

from threadline.agents import Agent, Commands

AGENT = Agent(
    "codex",
    roots=lambda places: [places.moved("CODEX_HOME", ".codex")],
    variables=("CODEX_HOME",),
    commands=Commands("codex", resume="resume {id}", start="{prompt}", rank=20),
    session_folders=("sessions", "archived_sessions"),
    has_writer=True,
    home_variable="CODEX_HOME",
    session_variable="CODEX_THREAD_ID",
    session_rank=10,
    is_listed_first=True,
    hue=1,
)
