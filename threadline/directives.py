"""Tells whether a sentence gives an instruction, and whether two sentences give the same one.

The words that it looks for are in directives.toml.
"""

import re
import tomllib
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from threadline import wording
from threadline.store.folding import fold

CLAUSE_END = re.compile(r"[,;:.!](?: |$)|\)(?: |$)| [-–—]+ |[—、]|(?<=[^\x00-\x7f])[,;:]| but ")
_WORD = re.compile(
    r"(?P<han>[\u4e00-\u9fff]+)|(?P<kana>[\u30a1-\u30fc]{2,})|(?P<hangul>[\uac00-\ud7a3]{2,})"
    r"|[^\W_\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7a3]{2,}"
)
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|ers?|ies|es|[sey])$")
_DOUBLED = re.compile(r"(?<=\w\w)(\w)\1$")
_PLACE = re.compile(r"/[\w.-]+/|(?<!\w)[@#]\w")
_FOLDERS = re.compile(r"(?<![\w.-])(?:[\w.-]*/){2,}", re.ASCII)
# "Can you please stop using pip?" asks for no answer.
_RHETORICAL = re.compile(
    r"(?:can|could|would) you|how many times|why (?:did|do|are) you (?:keep|still|.* again\W*$)"
)
# People write "use uv, not pip" also without the comma, or with brackets.
_BARE_CONTRAST = re.compile(r"\b(use [\w.+-]+|(?:with|via) [\w.+-]+(?= \()) \(?not\b")
_STEM = 6
_CUES = ("forbids", "forbids_before", "contrasts", "contrasts_before", "standing", "asks")


class Force(IntEnum):
    NONE = 0
    REQUEST = 1
    """It may be about one task: "use a table"."""
    RULE = 2
    """It forbids, or says that it lasts: "never use pip"."""


@dataclass(frozen=True, slots=True)
class Directive:
    force: Force
    terms: frozenset[str]
    """The stems of its subject."""
    unwanted: frozenset[str]
    """Those of its terms that it turns down."""
    conditions: frozenset[str]
    """Those that it neither asks for nor turns down."""

    def contradicts(self, other: "Directive") -> bool:
        """As "use pip, not uv" contradicts "use uv, never pip"."""
        shared = (self.terms & other.terms) - self.conditions - other.conditions
        disputed = shared & (self.unwanted ^ other.unwanted)
        if self.unwanted & other.unwanted:
            return False
        is_swapped = bool(disputed & self.unwanted and disputed & other.unwanted)
        return is_swapped or 2 * len(disputed) > len(shared)

    @property
    def is_routine(self) -> bool:
        return self.terms <= _routine()


def read(sentence: str) -> Directive:
    text = _plain(sentence)
    unwanted: set[str] = set()
    conditions: set[str] = set()
    # A cue may depend on the comma before it, so it is found in the whole sentence.
    for cue in _any_of("forbids", "contrasts").finditer(text):
        clause = CLAUSE_END.split(text[cue.end() :], maxsplit=1)[0]
        if _any_of("conditions").search(clause):
            conditions |= _terms(clause)
        else:
            unwanted |= _terms(clause)
    for cue in _any_of("forbids_before", "contrasts_before").finditer(text):
        unwanted |= _terms(CLAUSE_END.split(text[: cue.start()])[-1])
    terms = _terms(_any_of(*_CUES).sub(" ", text))
    return Directive(_force(text), terms, terms & unwanted, terms & conditions)


def terms_of(text: str) -> frozenset[str]:
    return _terms(_plain(text))


def has_cue(text: str) -> bool:
    return _any_of(*_CUES).search(_plain(text)) is not None


def is_question(sentence: str) -> bool:
    text = _plain(sentence)
    if _RHETORICAL.match(text):
        return False
    return text.endswith("?") or _any_of("questions").search(text) is not None


def is_passing(sentence: str) -> bool:
    """Whether it holds only for the moment."""
    return _any_of("passing").search(_plain(sentence)) is not None


def _force(text: str) -> Force:
    if _any_of("passing").search(text):
        return Force.NONE
    if _any_of("forbids", "forbids_before", "standing").search(text):
        return Force.RULE
    # A request about one file or page is that day's task.
    if _any_of("asks", "contrasts", "contrasts_before").search(text) and not _PLACE.search(text):
        return Force.REQUEST
    return Force.NONE


def _plain(text: str) -> str:
    return _BARE_CONTRAST.sub(r"\1, not", fold(text).lower().strip(" \t-*•>"))


def _terms(text: str) -> frozenset[str]:
    if not text.isascii():
        text = re.sub(_lists()["filler_characters"], " ", text)
    text = _FOLDERS.sub("", text)  # Two paths share their folders by chance.
    found: set[str] = set()
    for match in _WORD.finditer(text):
        word = match[0]
        if match.lastgroup == "han":
            found.update(word[at : at + 2] for at in range(max(len(word) - 1, 1)))
        elif match.lastgroup == "hangul":
            found.add(word[:2])  # The rest is mostly a particle or an ending.
        elif word not in _filler() and not (word.endswith("ing") and _stem(word) in _filler()):
            found.add(_stem(word))
    return frozenset(found)


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    word = _synonyms().get(word, word)
    return _DOUBLED.sub(r"\1", _ENDING.sub("", word))[:_STEM]


@cache
def _any_of(*names: str) -> re.Pattern[str]:
    choices = [entry for name in names for entry in _lists()[name]]
    # Only some scripts set their words apart.
    joined = [entry for entry in choices if re.search("[\u3040-\ud7a3]", entry)]
    spaced = "|".join(entry for entry in choices if entry not in joined)
    whole_words = [f"(?<![a-zа-я])(?:{spaced})(?:(?<= )|(?![a-zа-я]))"] if spaced else []
    return re.compile("|".join(whole_words + joined))


@cache
def _filler() -> frozenset[str]:
    return wording.common_words().union(_lists()["filler"].split())


@cache
def _routine() -> frozenset[str]:
    return _terms(_lists()["routine"])


@cache
def _synonyms() -> dict[str, str]:
    return {word: line.split()[0] for line in _lists()["synonyms"] for word in line.split()}


@cache
def _lists() -> dict[str, Any]:
    return tomllib.loads(files("threadline").joinpath("directives.toml").read_text("utf-8"))
