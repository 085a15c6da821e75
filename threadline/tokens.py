"""Counts tokens without a tokenizer. It errs high, since a budget is a hard cap."""

import re
from functools import lru_cache

from threadline.errors import usage

_NAMED = {"compact": 2000, "balanced": 6000, "full": 20_000}
SMALLEST_BUDGET, _LARGEST = 500, 500_000
# Each of these is a token: a common-length word, a piece of a longer one, two digits, a symbol, a
# line break.
_ASCII_PIECE = re.compile(
    r"\b[A-Za-z][a-z]{0,5}\b|[A-Z]?[a-z]{1,3}|[A-Z]{1,2}|\d{1,2}| {2,4}|[!-~\n\t]", re.ASCII
)
_LONGEST_CACHED = 8000
_WIDE = re.compile("[\u0800-\uffff]")


def estimate(text: str) -> int:
    pieces = sum(map(_pieces_in, text.split("\n"))) + text.count("\n")
    if text.isascii():
        return max(pieces, -(-len(text) // 4))
    narrow = len(text.encode("ascii", "ignore"))
    wide = len(_WIDE.findall(text))
    # A Chinese character takes 1 to 1.5 tokens, an accented letter 1, an emoji up to 3.
    others = len(text.encode()) - len(text) - 2 * wide
    return max(pieces, -(-narrow // 4)) + -(-3 * wide // 2) + others


def _pieces_in(line: str) -> int:
    # The cache would keep a port's huge lines alive.
    return (
        _cached_pieces_in(line) if len(line) <= _LONGEST_CACHED else len(_ASCII_PIECE.findall(line))
    )


# A page is measured several times as it grows, and most of its lines stay the same.
@lru_cache(maxsize=4096)
def _cached_pieces_in(line: str) -> int:
    return len(_ASCII_PIECE.findall(line))


def budget_of(typed: str) -> int:
    typed = typed.strip().lower() or "balanced"
    number = re.fullmatch(r"(\d{1,7}(?:\.\d{1,3})?)(k?)", typed)
    budget = _NAMED.get(typed) or (
        int(float(number[1]) * (1000 if number[2] else 1)) if number else 0
    )
    if not SMALLEST_BUDGET <= budget <= _LARGEST:
        raise usage(
            f"--budget cannot be {typed!r}.",
            "Give compact, balanced, full, or a size from 0.5k to 500k.",
        )
    return budget


def fit(text: str, most: int) -> str:
    """The text, or its two ends when it is too long."""
    keep = len(text)
    while (size := estimate(cut := ends(text, keep))) > most and keep:
        keep = min(keep * most // size, keep - 1)
    return cut


def ends(text: str, keep: int) -> str:
    if keep >= len(text):
        return text
    return f"{text[: keep - keep // 3].rstrip()} … {text[len(text) - keep // 3 :].lstrip()}"
