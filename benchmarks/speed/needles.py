"""Forty strings that each occur in one session: two for each agent in each of ten classes."""

import random
from collections.abc import Iterator
from typing import Any, NamedTuple

from benchmarks.speed.material import Material

_ANIMALS = ("axolotl", "capybara", "narwhal", "pangolin")
_PAIRS = ("鹦鹉", "琥珀", "蜻蜓", "葡萄")
_IDIOMS = ("画蛇添足", "刻舟求剑", "守株待兔", "亡羊补牢")
COMMON = (
    *("the", "error", "test", "self", "return", "import", "file", "passed", "none", "data"),
    *(
        "of the",
        "return self",
        "is not None",
        "raise ValueError",
        "if the",
        "to be",
        "for i in range",
    ),
    *("def __init__", "git log", "does not exist"),
)


class Needle(NamedTuple):
    query: str
    kind: str
    agent: str
    text: str
    """What is written: the query, or a longer word or sentence around it."""

    def plant(self, session: Any, material: Material) -> None:
        amid = f"{material.prose(2)} {self.text} {material.prose(1)}"
        session.prompt(amid if self.kind in ("prompt", "chinese_2") else material.prose(2))
        if self.kind == "thinking":
            session.think(amid)
        elif self.kind == "shell":
            session.shell(self.text, "ok")
        elif self.kind == "path":
            session.edit(self.text, "retries = 1", "retries = 3")
        elif self.kind in ("deep_output", "camel_part", "hash"):
            before = "\n".join(material.code(200) for _ in range(40))[:30_000]
            session.shell("make report", f"{before}\n{self.text}\n{material.code(40)}")
        session.say(amid if self.kind in ("assistant", "chinese_4") else material.prose(2))


def needles(noise: random.Random) -> Iterator[Needle]:
    for number, animal in enumerate(_ANIMALS):
        plain = {
            "prompt": f"postpone the {animal} rollout",
            "assistant": f"an orphaned {animal} snapshot",
            "thinking": f"perhaps the {animal} clock drifts",
            "shell": f"deployctl drain --pool={animal}-7",
            "deep_output": f"E4471: {animal} quota exhausted",
            "path": f"src/{animal}/tide_tables.py",
            "hash": noise.randbytes(20).hex(),
        }
        embedded = {
            "camel_part": (f"{animal.title()}Burrow", f"refresh{animal.title()}BurrowIndex()"),
            "chinese_2": (_PAIRS[number], f"请把{_PAIRS[number]}分支合并"),
            "chinese_4": (_IDIOMS[number], f"这样改动是{_IDIOMS[number]}的做法"),
        }
        for kind, (query, text) in (
            {kind: (text, text) for kind, text in plain.items()} | embedded
        ).items():
            yield Needle(query, kind, ("claude", "codex")[number % 2], text)
