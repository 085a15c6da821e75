"""Parses a session's script, in which each line starts with a mark.

U: TEXT                 the person's prompt, which starts a turn
A: TEXT                 the agent's words
$ COMMAND               a shell command
> TEXT                  a line of its output
! TEXT                  the same, and the command exits with 1
E: PATH | OLD | NEW     an edit
"""

from typing import NamedTuple


class Step(NamedTuple):
    """A call on a session writer."""

    method: str
    arguments: tuple[str | int, ...]


Turn = list[Step]


def parse(script: str) -> list[Turn]:
    turns: list[Turn] = []
    for line in script.strip().splitlines():
        mark, _, text = line.partition(" ")
        if mark == "U:":
            turns.append([Step("prompt", (text,))])
        elif not turns:
            raise ValueError("the script must start with a prompt")
        elif mark == "A:":
            turns[-1].append(Step("say", (text,)))
        elif mark == "$":
            turns[-1].append(Step("shell", (text, "", 0)))
        elif mark in (">", "!") and turns[-1][-1].method == "shell":
            command, output, status = turns[-1][-1].arguments
            turns[-1][-1] = Step(
                "shell", (command, f"{output}{text}\n", 1 if mark == "!" else status)
            )
        elif mark == "E:" and len(parts := text.split(" | ")) == 3:
            turns[-1].append(Step("edit", tuple(parts)))
        else:
            raise ValueError(f"cannot read the line {line!r}")
    return turns
