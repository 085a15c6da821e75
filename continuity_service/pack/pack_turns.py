"""Chooses the turns that a pack quotes.

A few that are told in full help more than the first sentences of many.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from continuity_service.handoff.record import Record, Step, Turn
from threadline.v1 import search_pb2 as pb
from threadline.wording import terms

# What each sign adds to a turn's score, of which the first two count by the share of the task that
# they hold.
_IN_THE_PROMPT = 1.0
_IN_THE_ACCOUNT = 1.0
_BEST_HIT = 0.4
_OTHER_HIT = 0.2
_FOR_EDITING, _FOR_BEING_CUT_OFF = 1.3, 0.7
# The share of a turn's score that the next inherits, as long as nothing has been changed yet.
_CARRIED_ON = 0.8
_LEAST_SHARE_OF_THE_BEST = 0.4
# Outside the best session's repository, the same words more often mean something else.
_FOR_ANOTHER_REPOSITORY = 0.7
# A longer message is a log or a report, which holds many words by chance.
_USUAL_TERMS = 120


class Task:
    """The words of the task that a pack is for.

    A word counts for more the fewer of the turns hold it.
    """

    def __init__(self, text: str, turns: Sequence[Turn]) -> None:
        wanted = terms(text)
        holders = Counter(
            term
            for turn in turns
            for term in wanted & terms(_text_of([turn.prompt, *turn.replies]))
        )
        self._weights = {
            term: math.log(2 + len(turns) / (1 + holders[term])) for term in sorted(wanted)
        }

    def share_in(self, text: str) -> float:
        """How much of the task's wording a text holds. From 0 to 1."""
        found = terms(text)
        held = sum(weight for term, weight in self._weights.items() if term in found)
        dilution = math.sqrt(max(len(found) / _USUAL_TERMS, 1))
        return held / dilution / sum(self._weights.values()) if held else 0


@dataclass(eq=False)
class Candidate:
    turn: Turn
    record: Record
    score: float = 0

    @property
    def seqs(self) -> range:
        steps = list(filter(None, [self.turn.prompt, *self.turn.steps]))
        return range(steps[0].moment.seq, steps[-1].moment.seq + 1)


def chosen(
    task: Task, hits: Sequence[pb.Hit], records: Sequence[Record], most: int
) -> list[Candidate]:
    """The best first. `hits` are the best first too, and each has its record."""
    candidates: list[Candidate] = []
    for rank, (hit, record) in enumerate(zip(hits, records, strict=True)):
        for candidate in _scored(task, hit, record):
            candidate.score /= 1 + rank / 4
            if hit.repo != hits[0].repo:
                candidate.score *= _FOR_ANOTHER_REPOSITORY
            candidates.append(candidate)
    candidates.sort(key=lambda one: -one.score)
    # A fork and a sub-agent repeat their parent's turns.
    distinct: dict[str, Candidate] = {}
    for candidate in candidates:
        if candidate.score and candidate.score >= _LEAST_SHARE_OF_THE_BEST * candidates[0].score:
            distinct.setdefault(
                _text_of([candidate.turn.prompt, *candidate.turn.replies[-1:]]), candidate
            )
    # A long diagnosis names the task in every turn, its wrong guesses too, and must not crowd out
    # the fix.
    fixes = [one for one in distinct.values() if one.turn.edits][: most // 2]
    others = [one for one in distinct.values() if one not in fixes][: most - len(fixes)]
    return sorted([*fixes, *others], key=lambda one: -one.score)


def account(task: Task, turn: Turn) -> Step | None:
    """The message that sums the turn up or, if it was cut off, the one that says most about the
    task.
    """
    if turn.is_closed:
        return turn.closing
    return max(
        reversed(turn.replies), key=lambda step: task.share_in(step.moment.text), default=None
    )


def _scored(task: Task, hit: pb.Hit, record: Record) -> list[Candidate]:
    candidates = [Candidate(turn, record) for turn in record.turns if turn.prompt or turn.steps]
    for one in candidates:
        one.score = _IN_THE_PROMPT * task.share_in(_text_of([one.turn.prompt]))
        one.score += _IN_THE_ACCOUNT * task.share_in(_text_of([account(task, one.turn)]))
    for found in (hit, *hit.also):
        begun = [one for one in candidates if one.seqs.start <= found.seq]
        for one in begun[-1:] or candidates[: found.in_title]:
            one.score += _BEST_HIT if found is hit else _OTHER_HIT
    unsolved = 0.0
    for one in candidates:
        # The fix often comes after a "yes, do that", in a turn that repeats none of the task's
        # words.
        unsolved = max(one.score, _CARRIED_ON * unsolved)
        if one.turn.edits:
            one.score, unsolved = _FOR_EDITING * unsolved, 0
        if not one.turn.is_closed:
            one.score *= _FOR_BEING_CUT_OFF
    return candidates


def _text_of(steps: Iterable[Step | None]) -> str:
    return "\n".join(step.moment.text for step in steps if step)
