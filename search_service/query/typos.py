"""Finds the words that a misspelt word was probably meant to be."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from string import ascii_lowercase

from tantivy import Searcher

from threadline.store.index_schema import SAID, TOOLS, UNSPACED, VOICES, parts_field

_WORD = re.compile(rf"[^\W_{UNSPACED}]+")
_PATH_OR_WORD = re.compile(rf"(?<!\S)\S*[/\\]\S*|{_WORD.pattern}")
_SHORTEST, _SHORTEST_FOR_TWO_EDITS, _LONGEST = 4, 7, 40
_MOST_WORDS_CORRECTED, _CANDIDATES_TRIED = 6, 50
# A word in this few events may be a typo too, if its neighbour is this many times as common.
_RARE, _FAR_MORE_COMMON = 2, 10
_FIELDS = [field for voice in VOICES for field in (voice, parts_field(voice))]


class Speller:
    """`is_shown` tells whether the caller may see a word, so no correction gives a secret away.

    The index lacks `label_words`. The person chose them, so they win among equally near words.
    """

    def __init__(
        self, searcher: Searcher, is_shown: Callable[[str], bool], label_words: Collection[str]
    ) -> None:
        self._label_words = label_words
        self._searcher = searcher
        self._is_shown = is_shown

    def corrected(self, text: str, is_known: Callable[[str], bool]) -> str:
        """The text with each word that the archive lacks replaced by its likeliest neighbour."""
        # A path that differs by one letter is another file.
        prose = " ".join(part for part in text.split() if "/" not in part and "\\" not in part)
        words = [word for word in dict.fromkeys(_WORD.findall(prose)) if _may_be_misspelt(word)]
        unknown = [word for word in words[:100] if not is_known(word)][:_MOST_WORDS_CORRECTED]
        fixes = {word: self._neighbour(word.lower(), least=1) for word in unknown}
        return _PATH_OR_WORD.sub(lambda word: fixes.get(word[0]) or word[0], text)

    def commoner_spelling(self, word: str) -> str:
        """For a word that is so rare that it may be the same typo made twice. Otherwise empty."""
        if not _may_be_misspelt(word):
            return ""
        events = sum(self._searcher.doc_freq(field, word) for field in _FIELDS)
        if not 0 < events <= _RARE:
            return ""
        return self._neighbour(word, least=events * _FAR_MORE_COMMON, most_edits=1)

    def _neighbour(self, word: str, least: int, most_edits: int = 2) -> str:
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        edits = most_edits if len(word) >= _SHORTEST_FOR_TWO_EDITS else 1
        known = self._vocabulary_near(word)
        near = process.extract(
            word, list(known), scorer=OSA.distance, score_cutoff=edits, limit=None
        )
        ranked = sorted(
            (distance, -known[other], other)
            for other, distance, _ in near
            if distance and other.isalpha() and known[other] >= least
        )
        others = [other for _, _, other in ranked[:_CANDIDATES_TRIED]]
        return next((one for one in others if one in self._label_words or self._is_shown(one)), "")

    def _vocabulary_near(self, word: str) -> Counter[str]:
        """Words that may be near, with how many events hold each. Tool output counts for little."""
        known: Counter[str] = Counter()
        # Tool output has far more words, so there a typo must spare the first two letters.
        for field, start, weight in ((SAID, word[0], 1.0), (TOOLS, word[:2], 0.2)):
            for one in (field, parts_field(field)):
                for other, events in self._searcher.terms_with_prefix(one, start):
                    known[other] += max(round(events * weight), 1)
        openings = [word[1:], word[1] + word[0] + word[2:]]
        openings += [letter + rest for letter in ascii_lowercase for rest in (word, word[1:])]
        for other in openings:
            if other not in known and (events := self._searcher.doc_freq(SAID, other)):
                known[other] = events
        for other in self._label_words:
            known[other] += self._searcher.num_docs + 1
        return known


def _may_be_misspelt(word: str) -> bool:
    """A number or a hash that differs by one character is another number or hash."""
    return _SHORTEST <= len(word) <= _LONGEST and word.isalpha()
