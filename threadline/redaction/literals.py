"""Reads the value that starts at a place in a text: a quoted string, or a bare word."""

from typing import NamedTuple

from threadline.redaction import values
from threadline.redaction.rules import QUOTE, Expression, Span, Text
from threadline.redaction.values import Kind, Place

_LONGEST = 16_000
_CLOSING = {"“": "”", "‘": "’", "「": "」", "«": "»", "„": "“"}
# Python's, Rust's and C#'s string prefixes.
_OPENING = Expression(rf"(?:[bru@]|rb|br)?(?P<quote>{QUOTE}|[{''.join(_CLOSING)}])")
# In ${NAME:-value}, only the default can be a secret.
_DEFAULT = Expression(
    rf"{QUOTE}?\$\{{[\w.]{{1,80}}+:[-=]?+(?![?+])(?P<value>[^\s{{}}]{{1,200}}+)\}}"
)
# A comma, semicolon or ampersand belongs to the word, unless the next assignment or command starts
# there.
_CHARACTER = r"""[^\s"'`\\,;&<\x00\u2000-\u2025\u3000-\U0010ffff]"""
_BARE = Expression(
    rf"(?:{_CHARACTER}++|<(?!/|br\b)|[,;&](?![\w.-]{{1,40}}+[=:]"
    rf"|[A-Z][a-z]+ \w+=)(?={_CHARACTER}))++"
)


class Literal(NamedTuple):
    span: Span
    is_quoted: bool


def read(text: Text, at: int, longest: int = _LONGEST) -> Literal | None:
    original = text.original
    default = _DEFAULT.re.match(original, at)
    if default:
        return Literal(default.span("value"), True)
    opening = _OPENING.re.match(original, at)
    if opening:
        at = opening.end()
        end = _closing(original, opening["quote"], at, at + longest)
        if end is not None:
            return Literal((at, end), True)
    groups = values.APP_PASSWORD.re.match(original, at, at + values.JUDGED)
    if groups and values.is_random(groups[0]):
        return Literal(groups.span(), False)
    bare = _BARE.re.match(original, at, at + longest)
    if not bare:
        return None
    return Literal((at, at + len(_without_punctuation(bare[0]))), False)


def secret_at(text: Text, at: int, kind: Kind, bare: Place, quoted: Place) -> Span | None:
    """The value at a place, if it is a secret.

    It is judged as standing in `bare` or `quoted`, as it is written.
    """
    # A long value is read to its end only once its start has been judged.
    literal = read(text, at, values.JUDGED)
    if not literal:
        return None
    start, end = literal.span
    if not values.is_secret(text.original[start:end], kind, quoted if literal.is_quoted else bare):
        return None
    return (read(text, at) or literal).span


def _closing(text: str, quote: str, start: int, limit: int) -> int | None:
    """Where the string ends on this line.

    A quotation mark with more backslashes than the opening one is inside it.
    """
    closing = _CLOSING.get(quote, quote)
    end = text.find(closing, start, limit)
    while end > start and text[end - 1] == "\\":
        end = text.find(closing, end + 1, limit)
    if end < 0 or text.find("\n", start, end) >= 0:
        return None
    return end


def _without_punctuation(word: str) -> str:
    """A bare value. Without the full stop, emphasis or closing brackets of the text around it."""
    if not word.endswith("..."):
        word = word.rstrip(".:?")
    if "***" not in word:
        word = word.removesuffix("**")
    for opening, closing in ("()", "{}", "[]", "()"):
        if opening not in word:
            word = word.rstrip(closing)
    return word
