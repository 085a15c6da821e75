"""Ranks what the person typed by how much the next agent needs it.

A long session holds far more requests than a handoff can. Those that still bind are the ones that forbid, demand or
reverse something. Questions, small talk and one-off chores were settled when they were answered.
"""

import math
import re
from collections import Counter
from functools import cached_property

from continuity_service.handoff import cues
from continuity_service.handoff.record import Item, Record, Step
from continuity_service.handoff.sentences import sentences, terms
from threadline.v1 import history_pb2 as history

_WEIGHTS = (
    (cues.FORBIDS, 3.0),
    (cues.REVERSES, 2.6),
    (cues.DEMANDS, 2.0),
    (cues.FAILED, 2.0),
    (cues.CONTRASTS, 1.5),
    (cues.OUTSIDE_CAUSE, 1.3),
    (cues.LASTING, 1.0),
    (cues.REASON, 0.6),
    (cues.PASSING, -1.6),
)
_SPECIFIC = re.compile(r"\d|`|\w[_/.]\w|[a-z][A-Z]| [A-Z]\w")
# A message this short is kept whole, since its sentences lean on each other.
_WHOLE_BELOW_BYTES = 240
_OPENING_PROMPTS = 8
_CLOSING_PROMPTS = 4


class Instructions:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._said = [step for step in record.prompts if not cues.SMALL_TALK.fullmatch(step.moment.text.lower())]
        self._terms = {step.position: terms(step.moment.text) for step in self._said}
        self._spread = Counter(term for found in self._terms.values() for term in found)
        self._summarized = set().union(*(terms(step.moment.text) for step in record.summaries))
        self.small_talk = len(record.prompts) - len(self._said)

    @cached_property
    def items(self) -> list[Item]:
        """In order. Of a repeated sentence only the last stays, and counts for a little more."""
        last: dict[str, Item] = {}
        for number, step in enumerate(self._said):
            for item in self._pieces(step, from_end=len(self._said) - 1 - number):
                key = item.text.lower()
                item.score += 0.3 * (last.pop(key, None) is not None)
                last[key] = item
        return list(last.values())

    def goal(self) -> Step | None:
        """The early message that most reads as a statement of the work. It is not always the first."""

        def worth(number: int) -> float:
            step = self._said[number]
            prose = " ".join(sentences(step.moment.text)).lower()
            substance = min(len(terms(prose)), 20) / 8
            wish = 2.0 * bool(cues.WANTS.search(prose)) - 1.5 * bool(cues.QUESTION.search(prose))
            chore = 0.8 * bool(cues.PASSING.search(prose))
            return substance + wish - chore + 3 * self._echo(terms(prose)) - 0.45 * number

        openings = range(min(len(self._said), _OPENING_PROMPTS))
        return self._said[max(openings, key=worth)] if openings else next(iter(self._record.prompts), None)

    def latest(self) -> Step | None:
        return self._said[-1] if self._said else None

    def _pieces(self, step: Step, from_end: int) -> list[Item]:
        text = step.moment.text.strip()
        prose = sentences(text)
        scores = [self._score(sentence, from_end) for sentence in prose]
        context = self._context(step, from_end)
        if not prose:
            return [Item(text, step, context - 3, voice="person")]
        if len(" ".join(prose).encode()) < _WHOLE_BELOW_BYTES:
            whole = max(self._score(" ".join(prose), from_end), *scores)
            return [Item(" ".join(prose), step, whole + context, voice="person")]
        # What a sentence refers to, or why it holds, is often in the one beside it.
        around = [max(scores[max(at - 1, 0) : at] + scores[at + 1 : at + 2], default=0) for at in range(len(scores))]
        return [
            Item(sentence, step, score + 0.3 * max(beside, 0) + context, offset, "person")
            for offset, (sentence, score, beside) in enumerate(zip(prose, scores, around, strict=True))
        ]

    def _score(self, sentence: str, from_end: int) -> float:
        lowered, found = sentence.lower(), terms(sentence)
        score = sum(weight for cue, weight in _WEIGHTS if cue.search(lowered))
        if cues.QUESTION.search(lowered):
            score = 0.5 * score - 1.0
        if from_end < _CLOSING_PROMPTS and cues.NEXT.search(lowered):
            score += 4.0
        rare = sum(self._spread[term] <= 2 for term in found) / (1 if sentence.isascii() else 2)
        return (
            score
            + 0.5 * math.log1p(rare)
            + 0.7 * bool(_SPECIFIC.search(sentence))
            + 2 * self._echo(found)
            - (len(found) < 3)
        )

    def _context(self, step: Step, from_end: int) -> float:
        """What the surroundings say: an objection, an agent that took note, a place at either end."""
        replies = [one for one in self._record.after(step, 3) if one.moment.kind == history.KIND_ASSISTANT]
        accepted = bool(replies) and cues.ACCEPTS.search(replies[0].moment.text[:200].lower()) is not None
        objects = cues.OBJECTS.search(step.moment.text[:30].lower()) is not None
        is_early = step.position <= self._said[min(_OPENING_PROMPTS, len(self._said)) - 1].position
        is_first = step is self._said[0]
        return (
            1.5 * accepted
            + 1.0 * objects
            + 1.2 * is_early
            + 1.5 * is_first
            + 2.0 / (1 + from_end)
            + 0.4 * self._record.lateness(step)
        )

    def _echo(self, found: set[str]) -> float:
        """The share of a text's uncommon words that the agent's own summary kept."""
        rare = {term for term in found if self._spread[term] <= 4}
        return len(rare & self._summarized) / (len(rare) + 2)
