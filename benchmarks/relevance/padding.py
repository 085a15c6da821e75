"""Generic turns and bulky tool output, so that a session's story is a small and
varying part of it.
"""

import tomllib
from pathlib import Path
from random import Random

from benchmarks.relevance.script import Step, Turn

POOLS = tomllib.loads(Path(__file__).with_name("padding.toml").read_text("utf-8"))
COMMANDS = {"listing": "git ls-files", "tests": "make test", "history": "git log --oneline"}


def output_line(kind: str, suffix: str, random: Random) -> str:
    first, second = random.sample(POOLS["nouns"], 2)
    verb = random.choice(POOLS["verbs"])
    if kind == "listing":
        return f"{random.choice(POOLS['folders'])}/{first}/{second}{suffix}"
    if kind == "tests":
        return f"PASS {first} {verb} the {second} ({random.randint(1, 400)} ms)"
    return f"{random.getrandbits(28):07x} Tidy how the {first} {verb} its {second}"


def bulky_turn(kind: str, words: list[str], file: str, random: Random) -> Turn:
    lines = [
        output_line(kind, Path(file).suffix, random)
        for _ in range(random.choice((15, 40, 120, 400)))
    ]
    return [
        Step("prompt", (words[0],)),
        Step("shell", (COMMANDS[kind], "\n".join(lines), 0)),
        Step("say", (words[1],)),
    ]


def padded(story: list[Turn], random: Random) -> list[Turn]:
    """The story keeps its order, and stays first, since the first prompt becomes the title."""
    opening = str(story[0][0].arguments[0])
    pool = POOLS["zh" if any("一" <= character <= "鿿" for character in opening) else "en"]
    file = random.choice(
        [str(step.arguments[0]) for turn in story for step in turn if step.method == "edit"]
    )
    filler = [
        [Step("prompt", (prompt,)), Step("say", (answer.replace("{file}", file),))]
        for prompt, answer in random.sample(pool["turns"], random.choice((2, 3, 4, 6, 9, 12)))
    ]
    kinds = random.choices(list(COMMANDS), k=random.choice((0, 1, 1, 2, 3, 6)))
    filler += [bulky_turn(kind, pool[kind], file, random) for kind in kinds]
    turns = list(story)
    for turn in filler:
        turns.insert(random.randint(1, len(turns)), turn)
    return turns
