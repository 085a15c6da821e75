"""Turns typed text into index queries, in the order in which they are tried.

Queries are built from tokens. Typed text never reaches tantivy's parser, so no input is a syntax
error.
"""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from heapq import nsmallest

from tantivy import Occur, Query, Searcher

from search_service.query.matches import Pattern, words_of
from threadline.redaction import could_be_masked
from threadline.store import index_schema
from threadline.store.folding import fold
from threadline.store.index_schema import (
    CONTEXT,
    LONGEST_TOKEN,
    SAID,
    SCHEMA,
    TOOLS,
    UNSPACED_RUN,
    VOICES,
    parts_field,
)
from threadline.v1 import search_pb2 as pb

_SHORTEST_LOOSE_PREFIX = 3
# A regex takes longer to compile than this many terms take to look up, or events to read.
_FEW = 24
# Walking the dictionary takes longer than reading this many events.
_FEW_TO_READ = 100
# The related tier reads no more of a question than this.
_WORDS_RANKED = 400
# Added to a word, it makes one that the index lacks.
_UNKNOWN = "0unseen0"


@dataclass
class Stage:
    match: pb.Match.ValueType
    queries: Sequence[Callable[[], Query]]
    """The query, and wider ones for when tantivy refuses it. Empty means reading every event."""
    patterns: Sequence[Pattern]
    needed: int
    """How many of the patterns an event must hold."""
    newest_first: bool = False
    gate: Callable[[], Query] | None = None
    """A cheaper query that finds at least as much.

    When it finds nothing, the stage is passed over.
    """


class _Analyzers(threading.local):
    """Each thread's own tokenizers.

    Building one costs more than using it, and two threads must not share one.
    """

    def __init__(self) -> None:
        self.plain = index_schema.analyzer()


_analyzers = _Analyzers()


def tokens_of(text: str) -> list[str]:
    return _analyzers.plain.analyze(index_schema.indexable(text))


class Plan:
    def __init__(self, text: str) -> None:
        self.text = text = fold(text)
        self._tokens = tokens_of(text)
        self._as_typed = [Pattern.as_typed(text)]
        # The index drops an overlong token but keeps its position, so a phrase across it cannot
        # match.
        self._gapped = any(len(word.encode()) > LONGEST_TOKEN for word in words_of(text))
        self._first_parts = split_tokens("".join(words_of(text)[:1]))

    @property
    def is_indexable(self) -> bool:
        """Whether the index can be asked for the text.

        False for text such as `=>`, which has no token to look up.
        """
        return bool(self._tokens)

    def without_index(self, exact: bool, substring: bool) -> Iterator[Stage]:
        if not self.text:
            yield Stage(pb.MATCH_EXACT, [], [], 0)
            return
        yield Stage(pb.MATCH_EXACT, [], [Pattern.as_typed(self.text, substring)], 1)
        if not exact and len(words := self._words()) > 1:
            yield Stage(pb.MATCH_WORDS, [], [Pattern.loosely(word) for word in words], len(words))

    @property
    def has_several_words(self) -> bool:
        return len(self._words()) > 1

    def all_words(self) -> Stage:
        """What an event must hold to be a `words` hit."""
        patterns = [Pattern.loosely(word) for word in self._words()]
        return Stage(pb.MATCH_WORDS, [], patterns, len(patterns))

    def direct(self, searcher: Searcher, exact: bool, substring: bool) -> Iterator[Stage]:
        """The `exact` tier, and then, unless `exact`, the events that hold all the words."""
        if not self.text:
            yield Stage(pb.MATCH_EXACT, [Query.all_query], [], 0, newest_first=True)
            return
        if not self._tokens:
            yield from self.without_index(exact=True, substring=substring)
            return
        # A whole word in tool output is likelier to be meant than the start of another word in a
        # prompt.
        for voices in ((SAID, TOOLS), (CONTEXT,)):
            for voice in voices:
                yield Stage(pb.MATCH_EXACT, [partial(self._whole, voice)], self._as_typed, 1)
            if not UNSPACED_RUN.fullmatch(self._tokens[-1]):
                for voice in voices:
                    queries = [
                        partial(self._prefixed, searcher, voice, adjacent)
                        for adjacent in (True, False)
                    ]
                    yield Stage(pb.MATCH_EXACT, queries, self._as_typed, 1)
        if substring:
            yield from self.mid_word(searcher)
        if not exact:
            yield from self.in_one_event(searcher)

    def in_one_event(self, searcher: Searcher) -> Iterator[Stage]:
        """The events that hold all the words."""
        words = self._words()
        if len(self._tokens) > 1 or len(split_tokens(self.text)) > 1:
            patterns = [Pattern.loosely(word) for word in words]
            for voice in VOICES:
                query, gate = (
                    partial(build, searcher, voice, words) for build in (_all_words, _rarest_words)
                )
                yield Stage(
                    pb.MATCH_WORDS,
                    [query],
                    patterns,
                    len(patterns),
                    gate=gate if len(words) > 2 else None,
                )

    def mid_word(self, searcher: Searcher) -> Iterator[Stage]:
        """The text anywhere, even inside a word."""
        if not self._tokens:
            yield from self.without_index(exact=True, substring=True)
            return
        anywhere = [Pattern.as_typed(self.text, True)]
        for voice in VOICES:
            queries = [
                partial(self._inside, searcher, voice, adjacent) for adjacent in (True, False)
            ]
            yield Stage(pb.MATCH_EXACT, queries, anywhere, 1)

    def starts_with_a_known_word(self, searcher: Searcher) -> bool:
        return any(searcher.doc_freq(voice, self._tokens[0]) for voice in VOICES)

    def _words(self) -> list[str]:
        return [word for word in dict.fromkeys(self.text.split()) if tokens_of(word)]

    def _whole(self, voice: str) -> Query:
        if self._gapped:
            return _all([phrase(voice, [token]) for token in self._tokens])
        return _any([phrase(voice, self._tokens), *self._from_identifier(voice, phrase)])

    def _prefixed(self, searcher: Searcher, voice: str, adjacent: bool) -> Query:
        ending = partial(_prefix_phrase, searcher, adjacent=adjacent)
        queries = [ending(voice, self._tokens)]
        if len(self._tokens) == 1 or all(
            searcher.doc_freq(parts_field(voice), one) for one in self._first_parts
        ):
            queries += self._from_identifier(voice, ending)
        return _any(queries)

    def _from_identifier(
        self, voice: str, ending: Callable[[str, Sequence[str]], Query]
    ) -> list[Query]:
        """Queries for text that starts inside an identifier.

        The text may begin at a hump inside a camelCase word, and go on past that word's end.
        """
        first = self._first_parts
        if not first or UNSPACED_RUN.fullmatch(first[0]):
            return []
        if len(self._tokens) == 1:
            return [Query.boost_query(ending(parts_field(voice), first), 0.5)]
        return [
            Query.boost_query(
                _all([phrase(parts_field(voice), first), ending(voice, self._tokens[1:])]), 0.3
            )
        ]

    def _inside(self, searcher: Searcher, voice: str, adjacent: bool) -> Query:
        """A query for text that starts or ends inside a word.

        Only the first and last tokens can be cut. Finding the first walks the dictionary, which is
        spared when the others leave few events.
        """
        first, *rest = self._tokens
        if self._gapped:
            return (
                self._whole(voice)
                if len(rest) < 2
                else _all([phrase(voice, [token]) for token in rest[:-1]])
            )
        if not rest:
            return Query.regex_query(SCHEMA, voice, f".*{first}.*")
        others = _prefix_phrase(searcher, voice, rest, adjacent=False)
        if len(searcher.search(others, _FEW_TO_READ, False).hits) < _FEW_TO_READ:
            return others
        if adjacent:
            words: list[str | tuple[int, str]] = [f".*{first}", *rest[:-1], f"{rest[-1]}.*"]
            return Query.regex_phrase_query(SCHEMA, voice, words)
        return _all([Query.regex_query(SCHEMA, voice, f".*{first}"), others])


def split_tokens(text: str) -> list[str]:
    return tokens_of(index_schema.split_identifier(text))


def phrase(field: str, tokens: Sequence[str]) -> Query:
    if len(tokens) < 2:  # A phrase of one word panics.
        return Query.term_query(SCHEMA, field, tokens[0], "freq") if tokens else Query.empty_query()
    return Query.phrase_query(SCHEMA, field, list(tokens))


def anywhere(word: str) -> Query:
    """The word, whole or as a part of an identifier, in any voice."""
    tokens = tokens_of(word)
    return _either(
        [phrase(field, tokens) for voice in VOICES for field in (voice, parts_field(voice))]
    )


def in_conversation(text: str) -> Query:
    """The text in what people and agents said, or in a title."""
    return phrase(SAID, tokens_of(text))


def without_guesses(text: str, is_shown: Callable[[str], bool]) -> str:
    """The text for the related tier, with any guess at a secret spelled as a word that the archive
    lacks.

    The index holds secrets too, so a right guess would lift its session in the ranking and so
    confirm itself. A word that could be a secret therefore counts only if some event shows it
    unmasked.
    """

    def is_guess(word: str) -> bool:
        return could_be_masked(word) and not is_shown(word)

    spellings = {}
    for word in filter(is_guess, list(dict.fromkeys(words_of(text)))[:_WORDS_RANKED]):
        # An unknown identifier is looked up by its parts, each of which may be a guess too.
        parts = split_tokens(word)
        spellings[word] = "_".join(
            part + _UNKNOWN if len(parts) == 1 or is_guess(part) else part for part in parts
        )
    return re.sub(r"[A-Za-z0-9]+", lambda word: spellings.get(word[0], word[0]), text)


def _prefix_phrase(searcher: Searcher, field: str, tokens: Sequence[str], adjacent: bool) -> Query:
    *whole, last = tokens
    if not whole:
        return _prefix(searcher, field, last)
    opening = phrase(field, whole)
    if searcher.search(opening, 1).count <= _FEW:  # type: ignore[attr-defined]
        return opening  # The store decides anyway.
    # phrase_prefix_query silently stops at 50 expansions; this one raises when there are too many.
    if adjacent:
        return Query.regex_phrase_query(SCHEMA, field, [*whole, f"{last}.*"])
    return _all([opening, _prefix(searcher, field, last)])


def _prefix(searcher: Searcher, field: str, start: str) -> Query:
    if (
        len(start) >= _SHORTEST_LOOSE_PREFIX
        and len(known := searcher.terms_with_prefix(field, start)) <= _FEW
    ):
        return Query.const_score_query(_either([phrase(field, [term]) for term, _ in known]), 1.0)
    return _starting(field, start)


@lru_cache(maxsize=256)
def _starting(field: str, start: str) -> Query:
    """A query for the tokens that start so.

    Kept, since the starts that need a regex are the common ones.
    """
    # A token is letters and digits, so it needs no escaping.
    return Query.regex_query(SCHEMA, field, f"{start}.*")


def _all_words(searcher: Searcher, voice: str, words: Sequence[str]) -> Query:
    spelled = [(tokens_of(word), split_tokens(word)) for word in words]
    if not all(_may_occur(searcher, voice, tokens, parts) for tokens, parts in spelled):
        return Query.empty_query()
    clauses = []
    for tokens, parts in spelled:
        spellings = [phrase(voice, tokens), phrase(parts_field(voice), parts)]
        if parts != tokens:
            spellings.append(phrase(voice, parts))
        if _is_loose(tokens):
            spellings.append(Query.const_score_query(_prefix(searcher, voice, tokens[0]), 0.1))
        clauses.append(Query.disjunction_max_query(spellings))
    return _all(clauses)


def _rarest_words(searcher: Searcher, voice: str, words: Sequence[str]) -> Query:
    rarest = nsmallest(
        2, words, key=lambda word: min(searcher.doc_freq(voice, token) for token in tokens_of(word))
    )
    return _all_words(searcher, voice, rarest)


def _may_occur(searcher: Searcher, voice: str, tokens: Sequence[str], parts: Sequence[str]) -> bool:
    spellings = ((voice, tokens), (parts_field(voice), parts), (voice, parts))
    return any(
        all(searcher.doc_freq(field, one) for one in spelling) for field, spelling in spellings
    ) or (_is_loose(tokens) and bool(searcher.terms_with_prefix(voice, tokens[0], limit=1)))


def _is_loose(tokens: Sequence[str]) -> bool:
    return len(tokens) == 1 and len(tokens[0]) >= _SHORTEST_LOOSE_PREFIX


def one_of(field: str, values: Sequence[int | str]) -> Query:
    """A term set builds an automaton at every search."""
    if len(values) > _FEW:
        return Query.term_set_query(SCHEMA, field, values)
    return _either([Query.term_query(SCHEMA, field, value, "basic") for value in values])


def _either(queries: Sequence[Query]) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def _all(queries: Sequence[Query]) -> Query:
    return Query.boolean_query([(Occur.Must, query) for query in queries])


def _any(queries: Sequence[Query]) -> Query:
    return queries[0] if len(queries) == 1 else Query.disjunction_max_query(queries)
