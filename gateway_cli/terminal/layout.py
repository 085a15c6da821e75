"""Measures text in a terminal's columns, and cuts or wraps it to fit."""

import re
import shutil
from collections.abc import Iterator, Sequence
from typing import TextIO

Part = str | tuple[str, str]
"""Text, or text and its style names."""
_UNSPACED = "\u3000-\u9fff\uff00-\uffef"
# A command in backticks is never broken, so that it can be copied. Chinese may break anywhere.
_WORD = rf"\s*(?:(?:`[^`]*`|[^\s{_UNSPACED}])+|\S)"


def columns(stream: TextIO) -> int | None:
    """None for a pipe or a file, which gets every line whole."""
    return shutil.get_terminal_size().columns if stream.isatty() else None


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def fit(text: str, room: int) -> str:
    if width(text) <= room:
        return text
    from rich.cells import set_cell_size

    return set_cell_size(text, max(room - 1, 0)).rstrip() + "…"


def wrapped(parts: Sequence[Part], room: int | None, indent: int) -> Iterator[Sequence[Part]]:
    """One line as several, broken between words. `indent` is for those after the first."""
    styled = [(part, "") if isinstance(part, str) else part for part in parts]
    text = "".join(piece for piece, _ in styled)
    if room is None or width(text) <= room:
        yield parts
        return
    start = used = 0
    for word in re.finditer(_WORD, text):
        if used > indent and used + width(word[0]) > room:
            yield [" " * indent if start else "", *_between(styled, start, word.start())]
            start, used = word.end() - len(word[0].lstrip()), indent
        used += width(text[max(start, word.start()) : word.end()])
    yield [" " * indent if start else "", *_between(styled, start, len(text))]


def _between(styled: list[tuple[str, str]], start: int, end: int) -> Iterator[Part]:
    for text, style in styled:
        yield text[max(start, 0) : max(end, 0)], style
        start, end = start - len(text), end - len(text)


def size(total: int) -> str:
    return f"{total / 1e6:,.1f} MB" if total >= 1e6 else f"{total / 1e3:,.1f} kB"
