"""Reads what a repository's AGENTS.md and CLAUDE.md already tell its agents."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from threadline import directives, wording
from threadline.v1.lessons_pb2 import Lesson

_NAMES = ("agents.md", "agents.override.md", "claude.md", "claude.local.md")
_MOST_BYTES, _MOST_FILES = 500_000, 30
_IMPORT = re.compile(r"(?<!\S)@([\w./-]*\w)")
_BLOCK_START = re.compile(r"\n\s*\n|\n(?=\s*(?:[-*+|#]|\d+[.)]) )")
_COMMAND_WORD = re.compile(r"[^\s`'\",;()]*[^\s`'\",;().:]")


class InstructionFiles:
    def __init__(self, folder: Path, stays_inside: bool) -> None:
        """With `stays_inside`, no link or import that leaves the folder is followed."""
        text = "\n\n".join(_texts(folder, stays_inside))
        # An item or a paragraph, with its wrapped lines joined.
        self._blocks = [" ".join(block.split()) for block in _BLOCK_START.split(text)]
        self._terms = [directives.terms_of(block) for block in self._blocks]

    def say(self, lesson: Lesson) -> bool:
        if any(lesson.text in block for block in self._blocks):
            return True
        if lesson.kind == "mistake":
            return any(_names_the_cure(block, lesson) for block in self._blocks)
        wanted = directives.read(lesson.text)
        for block, terms in zip(self._blocks, self._terms, strict=True):
            if terms & wanted.terms and _gives(block, wanted, set(lesson.keywords)):
                return True
        return False


def _gives(block: str, wanted: directives.Directive, keywords: set[str]) -> bool:
    sentences = wording.SENTENCE_END.split(re.sub(r"[*`]", "", block))
    for at in range(len(sentences)):
        # A rule may take two sentences: "We use uv. Never call pip."
        written = directives.read(", ".join(one.rstrip(".") for one in sentences[at : at + 2]))
        # `pip install uv` names both, and turns down neither.
        only_names = wanted.unwanted and not (written.force or written.unwanted)
        if only_names or written.contradicts(wanted):
            continue
        if len(keywords & written.terms) >= 0.75 * len(keywords):
            return True
        # "Use uv" says "use uv, never pip", and so does "never use pip".
        chosen, refused = keywords - wanted.unwanted, keywords & wanted.unwanted
        says_half = chosen <= written.terms - written.unwanted or refused <= written.unwanted
        if chosen and refused and written.force and says_half:
            return True
    return False


def _names_the_cure(block: str, lesson: Lesson) -> bool:
    keywords = _COMMAND_WORD.findall(" ".join(lesson.keywords).lower())
    if set(keywords) <= set(_COMMAND_WORD.findall(block.lower())):
        return True
    # When the command was right and only its place was wrong, naming it teaches nothing.
    if "sandbox" in lesson.keywords:
        return False
    return re.search(rf"(?<![\w-]){re.escape(lesson.cure)}(?![\w:-])", block) is not None


def _texts(folder: Path, stays_inside: bool) -> Iterator[str]:
    waiting: list[Path] = []
    for place in (folder, folder / ".claude"):
        with suppress(OSError, ValueError):
            waiting += sorted(one for one in place.iterdir() if one.name.lower() in _NAMES)
    with suppress(OSError, ValueError):
        waiting += sorted((folder / ".claude/rules").glob("*.md"))
    seen: set[Path] = set()
    while waiting and len(seen) < _MOST_FILES:
        try:
            path = waiting.pop(0).resolve()
            is_outside = stays_inside and not path.is_relative_to(folder.resolve())
            if is_outside or path in seen or not path.is_file():
                continue
            seen.add(path)
            with path.open("rb") as file:
                text = _decoded(file.read(_MOST_BYTES))
        except (OSError, RuntimeError):  # The second is a loop of links.
            continue
        waiting += [path.parent / name for name in _IMPORT.findall(text)]
        yield text


def _decoded(data: bytes) -> str:
    """Windows PowerShell writes UTF-16."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return "\n".join(data.decode("utf-16" if is_wide else "utf-8-sig", "replace").splitlines())
