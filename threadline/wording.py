"""Applies the lists in wording.toml to what a person typed."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\b\d\.)\s+|(?<=[。！？])"
)
_TERM = re.compile(r"[a-z0-9][a-z0-9_]{2,}|\d\d|(?=([\u4e00-\u9fff]{2}))")
_LONGEST_SMALL_TALK = 80


def may_be_a_rule(text: str) -> bool:
    return _any_of("rule").search(_plain(text)) is not None


def may_reverse(text: str) -> bool:
    return _any_of("reversal").search(_plain(text)) is not None


def may_permit(text: str) -> bool:
    return _any_of("permission").search(_plain(text)) is not None


def subject_of(rule: str) -> set[str]:
    """Its terms, without those that make it a rule."""
    return terms(_any_of("rule").sub(" ", _plain(rule)))


def may_be_a_finding(text: str) -> bool:
    return _any_of("finding").search(_plain(text)) is not None


def is_small_talk(text: str) -> bool:
    """Whether it asks for nothing, as "thanks", "ok" and "continue" do."""
    if len(text) > _LONGEST_SMALL_TALK:
        return False
    return not re.search(r"\w", _any_of("assent", "small_talk").sub("", _plain(text)))


def has_assent(text: str) -> bool:
    return _any_of("assent").search(_plain(text)) is not None


def binding_sentences(text: str) -> list[str]:
    """Those that may set a rule or take one back."""
    sentences = (sentence for line in text.split("\n") for sentence in SENTENCE_END.split(line))
    return [sentence for sentence in sentences if may_bind(sentence)]


def may_bind(text: str) -> bool:
    return _any_of("rule", "reversal", "permission").search(_plain(text)) is not None


def terms(text: str) -> set[str]:
    """The stems of words, and pairs of Chinese characters."""
    found = {match[1] or match[0] for match in _TERM.finditer(text.lower())} - common_words()
    return {term.removesuffix("s")[:6] for term in found}


def _plain(text: str) -> str:
    return text.lower().replace("’", "'").strip()


@cache
def _any_of(*names: str) -> re.Pattern[str]:
    choices = "|".join(entry for name in names for entry in _lists()[name])
    return re.compile(f"(?<![a-z])(?:{choices})(?![a-z])")


@cache
def common_words() -> frozenset[str]:
    return frozenset(_lists()["common"].split())


@cache
def _lists() -> dict[str, Any]:
    return tomllib.loads(files("threadline").joinpath("wording.toml").read_text("utf-8"))
