"""Finds the typed text in an event's text.

The index proposes events; this decides, and gives the place.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from threadline.redaction import Span
from threadline.store.index_schema import HUMP, UNSPACED, fold

_WORD_CHARACTER = re.compile(rf"[^\W_{UNSPACED}]")
_WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")
_OCCURRENCES_TRIED = 10_000


class Pattern:
    """A pattern that is run on lower-cased text, where a literal opening makes `re` many times
    faster.
    """

    def __init__(self, expression: str, at_word_start: bool) -> None:
        self._expression = expression
        self._at_word_start = at_word_start

    @cached_property
    def _lowered(self) -> re.Pattern[str]:
        """The pattern for lower-cased text.

        Compiled late: most of a long query's patterns are never tried.
        """
        return re.compile(self._expression)

    @classmethod
    def as_typed(cls, text: str, mid_word: bool = False) -> "Pattern":
        """A pattern that matches the text as it was typed.

        Any run of white space stands for any other.
        """
        return cls(r"\s+".join(map(re.escape, _lower(text).split())), not mid_word)

    @classmethod
    def loosely(cls, word: str) -> "Pattern":
        """The word's letters and digits, whatever joins them: foo-bar finds foo_bar and fooBar."""
        parts = [part for piece in _WORD.findall(word) for part in HUMP.split(piece)]
        return cls(r"[\W_]{0,4}".join(re.escape(_lower(part)) for part in parts), True)

    def find(self, text: "Text") -> Iterator[Span]:
        at = 0
        for _ in range(_OCCURRENCES_TRIED):
            if not (match := self._lowered.search(text.lowered, at)):
                return
            if not self._at_word_start or text.starts_word(match.start()):
                yield match.span()
                at = max(match.end(), match.start() + 1)
            else:
                at = match.start() + 1

    def first(self, text: "Text", most: int) -> list[Span]:
        return list(islice(self.find(text), most))


class Text:
    def __init__(self, text: str) -> None:
        self.original = text
        self.lowered = _lower(text)

    def starts_word(self, at: int) -> bool:
        text = self.original
        inside = at > 0 and _WORD_CHARACTER.match(text, at - 1) and _WORD_CHARACTER.match(text, at)
        return not inside or HUMP.match(text, at) is not None


def words_of(text: str) -> list[str]:
    return _WORD.findall(text)


def _lower(text: str) -> str:
    """The text in lower case. As the index has it, and of the same length as the text."""
    return text.lower() if text.isascii() else fold(fold(text).lower())
