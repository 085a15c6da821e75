"""What a rule is, and the views of a text that it reads."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

Span = tuple[int, int]

# No rule but those for private keys looks further than this from a secret's line.
REACH = 2_000
# A quotation mark, which has backslashes before it when the text is itself quoted in JSON.
QUOTE = r"""(?:\\{0,7}+["'`])"""


class Expression:
    """A regular expression that is compiled on first use.

    Most processes use few of them, or none.
    """

    def __init__(self, source: str) -> None:
        self.source = source

    @cached_property
    def re(self) -> re.Pattern[str]:
        return re.compile(self.source)


class Text:
    """Views of one text. All have the same length, so a place in one is the same place in the
    others.
    """

    def __init__(self, original: str) -> None:
        self.original = original

    @cached_property
    def spaced(self) -> str:
        """The text with its escapes blanked.

        With JSON's escaped line breaks and tabs as white space, so that one rule reads both
        spellings.
        """
        text = self.original
        if "\\" in text:
            for letter, space in (("n", "\n"), ("r", " "), ("t", "\t")):
                text = text.replace(f"\\\\{letter}", f"{space}  ").replace(
                    f"\\{letter}", f"{space} "
                )
        return text

    @cached_property
    def lowered(self) -> str:
        # U+0130 is the one letter that grows when it is lowered.
        return self.spaced.replace("İ", "i").lower()


class Rule(NamedTuple):
    cue: str
    """A short RE2 expression. The rule runs only on a text that holds it."""
    find: Callable[[Text], Iterable[Span]]
