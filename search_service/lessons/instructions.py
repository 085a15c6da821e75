"""Finds the instructions that a person gave in several sessions, in whatever words."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import Any

from search_service.lessons.findings import Finding, Sighting, prose
from search_service.lessons.sayings import Saying
from threadline.directives import Directive, Force

Vectors = Callable[[Collection[int]], dict[int, Any]]
"""Gives the unit vectors of those events that have one."""

# The weight of the words that two sentences share, as a part of the shorter and of the longer.
_OF_THE_SHORTER, _OF_THE_LONGER = 0.6, 0.25
_HOLDERS_COMPARED = 200
_SESSIONS_OF_A_RULE, _SESSIONS_OF_A_REQUEST = 2, 3
# How far two vectors are on the way from unrelated to equal. One shared word brings even
# different rules near, as "never force push" and "never push to main" are.
_NEAR, _NEAR_WITH_A_SHARED_WORD = 0.48, 0.8
_FEWEST_FOR_A_BASELINE = 8
# These belong to the conversation, and not to the rule.
_OPENING = re.compile(
    r"(?i)^(?:(?:no|ok|okay|again|remember|i (?:told you|said)|how many times[^:?]*)[,:.!] +"
    r"|(?:also|and|but|please|(?:can|could|would) you|remember to),? +)+"
)
_COMPLAINT = re.compile(r"(?i)why |you (?:used|ran) ")


def instructions(sayings: list[Saying], vectors: Vectors) -> Iterator[Finding]:
    """`sayings` are newest first."""
    likeness = _Likeness(sayings, vectors)
    groups = {seed: likeness.like(seed) for seed in sayings if _may_lead(seed)}
    taken: set[tuple[int, str]] = set()
    # Each member is like the seed itself, so that a chain of likenesses cannot drift off.
    for seed in sorted(groups, key=lambda one: _promise(one, groups[one])):
        if any((seed.event["id"], term) in taken for term in seed.directive.terms):
            continue
        free = [one for one in groups[seed] if not _marks(one) <= taken]
        agreeing = [one for one in free if not one.directive.contradicts(seed.directive)]
        if not _is_repeated(agreeing):
            continue
        for one in agreeing:
            taken |= _marks(one)
        latest = max(_time(one) for one in agreeing)
        opposed = [one for one in free if one not in agreeing and _force(one)]
        if not any(_time(one) > latest for one in opposed):
            yield _finding(seed, agreeing)


class _Likeness:
    def __init__(self, sayings: list[Saying], vectors: Vectors) -> None:
        self._holders: dict[str, list[Saying]] = defaultdict(list)
        for saying in sorted(sayings, key=lambda one: -_force(one)):
            for term in saying.directive.terms:
                self._holders[term].append(saying)
        # A word of many sessions says less. One that was said once says no more than a rare one.
        sessions = len({one.event["session"] for one in sayings})
        self._weights = {
            term: math.log(2 + sessions / max(len(_sessions(holders)), 3 + sessions / 20))
            for term, holders in self._holders.items()
        }
        self._sizes = {one: self._weight(one.directive.terms) for one in sayings}
        self._near = _near_in_meaning(sayings, vectors)

    def like(self, seed: Saying) -> list[Saying]:
        """The sayings on the seed's subject, itself first."""
        others: dict[Saying, None] = {}
        for term in sorted(seed.directive.terms):
            others.update(dict.fromkeys(self._holders[term][:_HOLDERS_COMPARED]))
        alike = [one for one in others if self._share_words(seed, one)]
        return list(dict.fromkeys([seed, *alike, *self._near.get(seed, [])]))

    def _share_words(self, seed: Saying, other: Saying) -> bool:
        ours, theirs = seed.directive, other.directive
        shared = ours.terms & theirs.terms
        shorter, longer = sorted([self._sizes[seed], self._sizes[other]])
        weight = self._weight(shared)
        if _choose_alike(ours, theirs):
            return weight >= _OF_THE_LONGER * longer
        if seed.is_pair or other.is_pair:
            return False
        if len(shared) == 1:
            # One word is enough when it is all that one of them is about: "always use pnpm".
            is_all = len(ours.terms | theirs.terms) <= 2 and not (
                ours.is_routine or theirs.is_routine
            )
            return is_all and _force(seed) == Force.RULE and bool(_force(other))
        if not _force(other) and (shared != ours.terms or theirs.is_routine):
            return False
        return weight >= _OF_THE_SHORTER * shorter and weight >= _OF_THE_LONGER * longer

    def _weight(self, terms: Collection[str]) -> float:
        return sum(self._weights[term] for term in terms)


def _near_in_meaning(sayings: list[Saying], vectors: Vectors) -> dict[Saying, list[Saying]]:
    whole = {one.event["id"]: one for one in reversed(sayings) if one.is_whole}
    known = vectors(whole)
    rules = [whole[event] for event in known if _force(whole[event]) == Force.RULE]
    if not rules:
        return {}
    import numpy

    # Models differ in how near they put unrelated texts, so that is measured.
    baseline = 0.0
    if len(known) >= _FEWEST_FOR_A_BASELINE:
        sample = numpy.array(list(known.values())[:200])
        baseline = float(numpy.quantile(sample @ sample.T, 0.25))
    matrix = numpy.array([known[one.event["id"]] for one in rules])
    nearness = (matrix @ matrix.T - baseline) / max(1 - baseline, 0.01)
    near: dict[Saying, list[Saying]] = defaultdict(list)
    for first, second in numpy.argwhere(nearness >= _NEAR):
        ours, theirs = rules[first].directive, rules[second].directive
        # Vectors hardly tell "always" from "never".
        if bool(ours.unwanted) != bool(theirs.unwanted):
            continue
        if not ours.terms & theirs.terms or nearness[first, second] >= _NEAR_WITH_A_SHARED_WORD:
            near[rules[first]].append(rules[second])
    return near


def _force(saying: Saying) -> Force:
    """Words typed into a refusal are a correction, however mildly they are put."""
    if saying.refused:
        return Force.RULE if saying.directive.force else Force.REQUEST
    return saying.directive.force


def _may_lead(saying: Saying) -> bool:
    if _COMPLAINT.match(saying.text):
        return False  # It is evidence of a rule, but no line for a file.
    if _force(saying) == Force.RULE:
        return len(saying.directive.terms) > 1 or not saying.directive.is_routine
    return bool(_force(saying)) and not saying.directive.is_routine


def _promise(seed: Saying, group: list[Saying]) -> tuple[int, ...]:
    """Sorts the best wording first: a rule that also says what to do, in few words."""
    says_what_to_do = bool(seed.directive.terms - seed.directive.unwanted)
    return -len(_sessions(group)), -_force(seed), seed.is_pair, not says_what_to_do, len(seed.text)


def _is_repeated(group: list[Saying]) -> bool:
    rules = [one for one in group if _force(one) == Force.RULE]
    if len(_sessions(rules)) >= _SESSIONS_OF_A_RULE:
        return True
    requests = [one for one in group if _force(one)]
    for rule in rules:
        # A rule and one request are little evidence, so their subject must be the very same.
        same = [one for one in requests if _is_the_same(one.directive, rule.directive)]
        if len(_sessions(same)) >= _SESSIONS_OF_A_RULE:
            return True
    is_meant = bool(rules) or len(_sessions(requests)) >= _SESSIONS_OF_A_RULE
    return is_meant and len(_sessions(group)) >= _SESSIONS_OF_A_REQUEST


def _is_the_same(ours: Directive, theirs: Directive) -> bool:
    return ours.terms == theirs.terms or _choose_alike(ours, theirs)


def _choose_alike(ours: Directive, theirs: Directive) -> bool:
    """Whether both turn down one thing for the same other thing, whatever else they say."""
    chosen = (ours.terms & theirs.terms) - ours.unwanted - theirs.unwanted
    return bool(chosen and ours.unwanted & theirs.unwanted)


def _finding(seed: Saying, group: list[Saying]) -> Finding:
    by_event: dict[int, Saying] = {}
    for one in group:
        by_event.setdefault(one.event["id"], one)
    said = list(by_event.values())
    spread = Counter(term for one in said for term in one.directive.terms)
    keywords = [term for term in seed.directive.terms if 2 * spread[term] > len(said)]
    sightings = [Sighting(one.event, one.text, one.refused) for one in said]
    return Finding(
        "instruction",
        prose(_OPENING.sub("", seed.text).rstrip("?")),
        sightings,
        sorted(keywords or seed.directive.terms),
    )


def _marks(saying: Saying) -> set[tuple[int, str]]:
    """A sentence and its last clause are one saying, and two rules of one message are two."""
    return {(saying.event["id"], term) for term in saying.directive.terms}


def _sessions(group: list[Saying]) -> set[int]:
    return {one.event["session"] for one in group}


def _time(saying: Saying) -> int:
    return int(saying.event["at"] or 0)
