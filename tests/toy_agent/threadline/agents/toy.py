"""Toy, a made-up agent with every ability"""

from threadline.agents import Agent, Commands, Retention

AGENT = Agent(
    "toy",
    roots=lambda places: [places.moved("TOY_HOME", ".toy")],
    variables=("TOY_HOME",),
    home_variable="TOY_HOME",
    session_variable="TOY_SESSION",
    commands=Commands("toy", resume="--resume {id}", start="{prompt}"),
    retention=Retention("chats/*.jsonl", "keepDays"),
    session_folders=("chats",),
    has_writer=True,
)
