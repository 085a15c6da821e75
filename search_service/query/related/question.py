"""The words of a question that are worth looking up, in every form that the index holds."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from heapq import nlargest
from itertools import pairwise

from tantivy import Query, Searcher

from search_service.query.matches import Pattern, words_of
from search_service.query.plans import phrase, split_tokens, tokens_of
from search_service.query.related import dates
from threadline.store import index_schema
from threadline.store.index_schema import CONTEXT, SAID, SCHEMA, TOOLS, UNSPACED_RUN, parts_field

_MOST_WORDS, _MOST_PAIRS, _FORMS_OF_A_WORD = 40, 12, 400
_WORDS_READ = 400
_SHORTEST_START, _COMPLETIONS = 3, 24
_FEW_EVENTS = 2
_VOICE_WEIGHTS = {SAID: 1.0, TOOLS: 0.5, CONTEXT: 0.1}
_NEARBY = 3
_CHARACTER_HINT = 0.4
_PAIR_HINT = 0.4
_EVERYDAY_HINT = 0.4
# Grammar, and the words that ask for a memory without being part of it.
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        "a about an and any are as at be been but by can could did do does for from had has have"
        " how i if in into is"
        " it its me my no not of on or our s should so t that the their them then there these they"
        " this to up us was"
        " we were what when where which who why will with would you your"
        " again already also anyone anything ever just previously recall remember remind somehow"
        " something some"
        " sometime somewhere thing things very ve d ll re didn doesn don wasn isn being than too",
    )
)
# Nearly every task says these, though a small archive cannot show it.
_EVERYDAY_WORDS = frozenset(
    re.findall(
        r"\w+",
        "add adding build change code create fix implement make new set test tests"
        " update use write",
    )
)
_CHINESE_STOP_WORDS = re.compile(
    "我们|之前|以前|上次|那次|那个|这个|怎么|如何|为什么|什么|是不是|有没有|"
    "哪个|哪里|记得|[的了吗呢吧]"
)


@dataclass(frozen=True, eq=False)
class Term:
    query: Query
    events: int
    rarity: float
    """Among events. The query's score is a multiple of it."""
    hint: float = 0
    """The weight of what proves nothing alone: an everyday word, two words side by side, a Chinese
    character.
    """


def completions(searcher: Searcher, start: str) -> dict[tuple[str, str], int]:
    """The commonest words that start so. By field and word, how many events hold it."""
    if len(start) < _SHORTEST_START:
        return {}
    counts = {
        (field, word): events
        for voice in _VOICE_WEIGHTS
        for field in (voice, parts_field(voice))
        for word, events in searcher.terms_with_prefix(field, start, limit=_COMPLETIONS)
    }
    return dict(nlargest(_COMPLETIONS, counts.items(), key=lambda entry: entry[1]))


def is_known(searcher: Searcher, word: str, is_shown: Callable[[str], bool]) -> bool:
    """Whether the caller can see a word in some form: whole, inflected, begun, or in its parts."""
    stemmer = index_schema.analyzer(stemmed=True)

    def holds(token: str) -> bool:
        if token in _STOP_WORDS or is_shown(token):
            return True
        if any(map(is_shown, dict.fromkeys(other for _, other in completions(searcher, token)))):
            return True
        stem = (stemmer.analyze(token) or [token])[0]
        starting = completions(searcher, stem[:-1]) if stem != token else {}
        return any(stemmer.analyze(other) == [stem] and is_shown(other) for _, other in starting)

    parts = split_tokens(word)
    return all(map(holds, tokens_of(word))) or (len(parts) > 1 and all(map(holds, parts)))


class Question:
    def __init__(
        self,
        searcher: Searcher,
        typed: str,
        respell: Callable[[str], str] = lambda word: "",
        is_hidden: Callable[[str], bool] = lambda word: False,
    ) -> None:
        """`respell` gives another spelling of a word to look for too, or nothing. No word is
        completed to one that `is_hidden`.
        """
        self._is_hidden = is_hidden
        self._searcher = searcher
        self._stemmer = index_schema.analyzer(stemmed=True)
        text, self.period = (
            dates.split(typed, datetime.now(UTC)) if len(typed.encode()) > 15 else (typed, None)
        )
        self.text = " ".join(text.split()) or typed
        words = words_of(UNSPACED_RUN.sub(" ", self.text))
        # A pasted stack trace has thousands of words, most of them repeats.
        tokens = {word: self._tokens(word) for word in list(dict.fromkeys(words))[:_WORDS_READ]}
        said = [
            token for word in words for token in tokens.get(word, ()) if token not in _STOP_WORDS
        ]
        forms = {
            word: self._spellings(word, respell)
            for word in list({self._stem(one): one for one in said}.values())[:_MOST_WORDS]
        }
        runs = UNSPACED_RUN.findall(_CHINESE_STOP_WORDS.sub(" ", self.text))
        couples = list(dict.fromkeys(pair for run in runs for pair in pairwise(run)))[:_MOST_WORDS]
        everyday = _EVERYDAY_WORDS if len(forms.keys() - _EVERYDAY_WORDS) > 1 else ()
        self.terms = [
            self._word(counts, _EVERYDAY_HINT if word in everyday else 0)
            for word, counts in forms.items()
        ]
        self.terms += map(self._couple, couples)
        spellings = ({word, *(form for _, form in counts)} for word, counts in forms.items())
        self.patterns = [
            Pattern("|".join(map(re.escape, sorted(one, key=len, reverse=True))), True)
            for one in spellings
        ]
        self.patterns += [Pattern.as_typed("".join(pair)) for pair in couples]
        # An identifier or a path is one thing: part of it says nothing.
        # A sentence is met by any of its words.
        is_one_thing = len(self.text.split()) == 1 and not couples
        self.needed = sum(not term.hint for term in self.terms) if is_one_thing else 1
        singles = list(dict.fromkeys("".join(runs)))[:_MOST_WORDS] if len(couples) > 1 else []
        self.terms += [self._word(self._forms(one), _CHARACTER_HINT) for one in singles]
        in_talk = {
            self._stem(word): [form for field, form in counts if field == SAID]
            for word, counts in forms.items()
        }
        neighbours = [
            [in_talk.get(self._stem(word)) for word in pair]
            for pair in dict.fromkeys(pairwise(said))
        ]
        self.terms += [
            self._pair(first, second)
            for first, second in neighbours
            if first and second and first != second
        ][:_MOST_PAIRS]

    def _tokens(self, word: str) -> list[str]:
        """The tokens by which a word is looked up.

        JavaScript and GPUs are one word each. An identifier that the archive lacks may be spelled
        another way.
        """
        whole, parts = tokens_of(word), split_tokens(word)
        return whole if whole == parts or (whole and self._forms(whole[0])) else parts

    def _spellings(self, word: str, respell: Callable[[str], str]) -> dict[tuple[str, str], int]:
        """A word's forms or, if the archive has none, those of the words that start with it."""
        if forms := self._forms(word):
            other = respell(word) if sum(forms.values()) <= _FEW_EVENTS else ""
            return forms | self._forms(other) if other else forms
        starting = completions(self._searcher, word)
        return {key: events for key, events in starting.items() if not self._is_hidden(key[1])}

    def _stem(self, word: str) -> str:
        return (self._stemmer.analyze(word) or [word])[0]

    def _forms(self, word: str) -> dict[tuple[str, str], int]:
        """The forms of a word that the index holds.

        By field and form, how many events hold it. Stemming here spares the index a second copy of
        the text.
        """
        stem, counts = self._stem(word), {}
        for field in (one for voice in _VOICE_WEIGHTS for one in (voice, parts_field(voice))):
            counts[field, word] = self._searcher.doc_freq(field, word)
            if len(word) > 2 and word.isalpha():
                known = self._searcher.terms_with_prefix(
                    field, stem[:-1] if len(stem) > 3 else stem, limit=_FORMS_OF_A_WORD
                )
                counts |= {
                    (field, form): count for form, count in known if self._stem(form) == stem
                }
        return {key: count for key, count in counts.items() if count}

    def _word(self, counts: dict[tuple[str, str], int], hint: float = 0) -> Term:
        # A rare form of a common word is no more telling than the word.
        together = self.rarity(sum(counts.values()))
        weighted = [
            Query.boost_query(
                phrase(field, [form]),
                _VOICE_WEIGHTS[field.partition("_")[0]] * together / self.rarity(count),
            )
            for (field, form), count in counts.items()
        ]
        return Term(
            Query.disjunction_max_query(weighted or [Query.empty_query()]),
            sum(counts.values()),
            together,
            hint,
        )

    def _couple(self, characters: tuple[str, str]) -> Term:
        """The term for two adjacent characters. Most Chinese words are two characters."""
        counts = [self._searcher.doc_freq(SAID, one) for one in characters]
        rarity = sum(map(self.rarity, counts))
        phrases = [
            Query.boost_query(phrase(voice, characters), weight / 2)
            for voice, weight in _VOICE_WEIGHTS.items()
        ]
        return Term(Query.disjunction_max_query(phrases), min(counts), rarity / 2)

    def _pair(self, first: list[str], second: list[str]) -> Term:
        near = Query.regex_phrase_query(
            SCHEMA, SAID, ["|".join(first), "|".join(second)], slop=_NEARBY
        )
        rarity = self.rarity(1)
        return Term(Query.const_score_query(near, rarity), 1, rarity, hint=_PAIR_HINT)

    def rarity(self, holding: int) -> float:
        return math.log(1 + (max(self._searcher.num_docs - holding, 0) + 0.5) / (holding + 0.5))
