"""A lesson as it is found, and the Markdown in which its recorded text is safe to paste."""

import re
import sqlite3
import unicodedata
from typing import NamedTuple

from threadline.text import one_line

# In an agent's instruction file, `@path` reads that file in, and markup can hide text.
_ACTIVE = re.compile(r"(?<!\w)@[^\s`]+|<[^\s`]+|!?\[[^\]`]*\]\([^)`]*\)")
_CODE = re.compile(r"((?<![`\\])`[^`]+`(?!`))")


class Sighting(NamedTuple):
    """One time that it happened. Its texts are masked."""

    event: sqlite3.Row
    quote: str
    command: str = ""
    passed_command: str = ""


class Finding(NamedTuple):
    kind: str
    text: str
    sightings: list[Sighting]
    """The best evidence first."""
    keywords: list[str]
    cure: str = ""

    @property
    def sessions(self) -> set[int]:
        return {one.event["session"] for one in self.sightings}


def visible(text: str, width: int | None = None) -> str:
    """One line, without the characters that a model reads and a person cannot see."""
    return one_line("".join(one for one in text if unicodedata.category(one) != "Cf"), width)


def code(text: str, width: int = 160) -> str:
    """Inline code that nothing in the text can close."""
    line = visible(text, width)
    ticks = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{ticks} {line} {ticks}" if len(ticks) > 1 else f"`{line}`"


def prose(text: str) -> str:
    parts = _CODE.split(visible(text).lstrip("#>-*+~ "))
    for at in range(0, len(parts), 2):
        parts[at] = _ACTIVE.sub(r" `\g<0>` ", parts[at].replace("`", "'").replace("\\", "/"))
    return one_line("".join(parts))
