"""Makes untrusted text safe to store and to print."""

import re
from collections.abc import Callable
from typing import Any

_ESCAPES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # colours and cursor moves
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # window titles, links, clipboard writes
    r"|\x1b[ -/]*[0-~]"
)
# Direction overrides are here because they make a line read differently from what it holds.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SURROGATES = re.compile("[\ud800-\udfff]")
# In UTF-8: a control character, a direction override, or a surrogate.
_MAY_NEED_CLEANING = re.compile(
    rb"[\x00-\x7f]|\xc2[\x80-\x9f]|\xe2\x80[\xaa-\xae]|\xe2\x81[\xa6-\xa9]|\xed[\xa0-\xbf]"
)
_PLAIN_ASCII = bytes([9, 10, *range(32, 127)])


def well_formed(text: str) -> str:
    """Replace lone surrogates, on which SQLite, protobuf and tantivy all raise."""
    return text if text.isascii() else _SURROGATES.sub("\ufffd", text)


def clean(text: str) -> str:
    """Remove terminal escapes and control characters, keeping tabs and line breaks."""
    if text.isprintable():
        return text
    # Bytes are searched many times faster than text, and this leaves few of them.
    unusual = text.encode(errors="surrogatepass").translate(None, _PLAIN_ASCII)
    if not _MAY_NEED_CLEANING.search(unusual):
        return text
    text = _ESCAPES.sub("", well_formed(text)).replace("\r\n", "\n").replace("\r", "\n")
    return _CONTROLS.sub("", text)


def each_text(value: Any, change: Callable[[str], str]) -> Any:
    """A JSON value with every string changed."""
    if isinstance(value, dict):
        return {change(key): each_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def one_line(text: str, width: int | None = None) -> str:
    line = " ".join(clean(text).split())
    return line if width is None or len(line) <= width else line[: width - 1].rstrip() + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
