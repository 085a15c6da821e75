"""Ranks what the person typed by how much the next agent needs it.

A long session holds far more messages than a handoff can. Those that still bind forbid, demand or reverse something,
or changed what the program does. Questions, small talk and chores were settled when they were answered.
"""

import re
from collections import Counter
from functools import cached_property

from continuity_service.handoff import cues
from continuity_service.handoff.record import Item, Record, Step, Turn, is_answer
from continuity_service.handoff.sentences import sentences, terms
from threadline.text import one_line

_BINDS = (
    (cues.FORBIDS, 3.0),
    (cues.FAILED, 2.8),
    (cues.REVERSES, 2.2),
    (cues.DEMANDS, 1.6),
    (cues.OUTSIDE_CAUSE, 1.5),
    (cues.CONTRASTS, 1.0),
    (cues.LASTING, 0.8),
    (cues.REASON, 0.4),
)
_PASSES = ((cues.SURFACE, 2.0), (cues.ASIDE, 1.3), (cues.LIFE, 1.6))
_QUANTITY = re.compile(
    r"\b\d|[一二两三四五六七八九十百半](?:分钟|小时|天|秒|条|倍)|\b(?:seconds|minutes|hours|days|percent)\b"
)
_NAMES_CODE = re.compile(r"\w\.[a-z]{1,5}\b(?<![ .]\w\.\w)|[a-z]_[a-z]|\b[a-z]+[A-Z]")
_PROSE_FILE = re.compile(r"\.(?:md|rst|txt)$|\.gitignore$")
# A message this short is kept whole, since its sentences lean on each other.
_WHOLE_BELOW_BYTES = 300
_OPENING_PROMPTS = 8
_ANSWER_WORTH, _QUESTION_WIDTH = 4, 140
CLOSING_PROMPTS = 15


class Instructions:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._said = [
            (turn.prompt, turn)
            for turn in record.turns
            if turn.prompt and not cues.SMALL_TALK.fullmatch(turn.prompt.moment.text.lower())
        ]
        self._terms = {turn: terms(f"{step.moment.text} {turn.answer[:400]}") for step, turn in self._said}
        self._spread = Counter(term for found in self._terms.values() for term in found)
        self._summarized = set().union(*(terms(step.moment.text) for step in record.summaries))

    @cached_property
    def items(self) -> list[Item]:
        """In order. Of a repeated sentence only the last stays."""
        last: dict[str, Item] = {}
        for number, (step, turn) in enumerate(self._said):
            for item in self._pieces(step, turn, number):
                last.pop(item.text.lower(), None)
                last[item.text.lower()] = item
        return sorted([*last.values(), *self._answers()], key=lambda item: item.order)

    def _answers(self) -> list[Item]:
        """Each is kept whole and with what it answers, without which "yes" or "Option 2" says nothing."""
        found = []
        for step in filter(is_answer, self._record.steps):
            asked, words = step.moment.reply_to, " ".join(step.moment.text.split())
            about = f"asked: {asked.question}" if asked.question else f"refusing: {asked.refused}"
            score = _ANSWER_WORTH + self._score(words, is_closing=False, asks=False) + self._record.lateness(step)
            found.append(Item(f"{words} ({one_line(about, _QUESTION_WIDTH)})", step, score, voice="person"))
        return found

    @cached_property
    def goal(self) -> Step | None:
        """The early message that most reads as a statement of the work. It is not always the first."""

        def worth(number: int) -> float:
            step, turn = self._said[number]
            prose = " ".join(sentences(step.moment.text)).lower()
            substance = min(len(terms(prose)), 20) / 8
            wish = 2.0 * cues.WANTS.search(prose) - 1.5 * _only_asks(prose)
            return (
                substance
                + wish
                - 0.5 * _passing(prose)
                + 4 * self._share(self._terms[turn], self._summarized)
                - 0.45 * number
            )

        openings = range(min(len(self._said), _OPENING_PROMPTS))
        return self._said[max(openings, key=worth)][0] if openings else next(iter(self._record.prompts), None)

    @property
    def latest(self) -> Step | None:
        return self._said[-1][0] if self._said else None

    def substance(self, turn: Turn) -> float:
        """Above 0 for a turn about the work itself, below for a chore or an aside."""
        asked = turn.prompt.moment.text[:600].lower() if turn.prompt else ""
        found = self._terms.get(turn) or terms(turn.answer[:400])
        return 5 * self._share(found, self._topic) - _passing(asked) - 0.4 * _passing(turn.answer[:200].lower())

    @cached_property
    def _topic(self) -> set[str]:
        """The words of the work: those of its goal, its plan and the agent's summaries."""
        goal = next((self._terms[turn] for step, turn in self._said if step is self.goal), set())
        todos = " ".join(todo.text for step in self._record.calls for todo in step.moment.todos)
        return goal | terms(todos) | self._summarized

    def _pieces(self, step: Step, turn: Turn, number: int) -> list[Item]:
        text = step.moment.text.strip()
        prose, context = sentences(text), self._context(step, turn, number)
        is_closing = len(self._said) - number <= CLOSING_PROMPTS
        if not prose:
            return [Item(text, step, context - 3, voice="person")]
        if len((whole := " ".join(prose)).encode()) < _WHOLE_BELOW_BYTES:
            asks = not turn.edits and any(_only_asks(sentence.lower()) for sentence in prose)
            return [Item(whole, step, self._score(whole, is_closing, asks) + context, voice="person")]
        scores = [self._score(one, is_closing, not turn.edits and _only_asks(one.lower())) for one in prose]
        # What a sentence refers to, or why it holds, is often in the one beside it.
        around = [max(scores[max(at - 1, 0) : at] + scores[at + 1 : at + 2], default=0) for at in range(len(scores))]
        return [
            Item(sentence, step, score + 0.5 * max(beside, 0) + context, offset, "person")
            for offset, (sentence, score, beside) in enumerate(zip(prose, scores, around, strict=True))
        ]

    def _score(self, text: str, is_closing: bool, asks: bool) -> float:
        lowered = cues.OWN_HABIT.sub("", text.lower())
        binds = sum(weight for cue, weight in _BINDS if cue.search(lowered))
        looks_ahead = 3.5 * (is_closing and cues.NEXT.search(lowered))
        # A request that names one function or file was usually carried out there and then.
        is_local = _NAMES_CODE.search(text) is not None and not cues.FORBIDS.search(lowered)
        score = (
            binds
            + looks_ahead
            + 0.6 * bool(_QUANTITY.search(lowered))
            - 1.0 * is_local
            - _passing(lowered) / (1 + (binds >= 4))
        )
        return score - asks * (1.5 + binds / 2) + 3 * self._share(terms(text), self._topic)

    def _context(self, step: Step, turn: Turn, number: int) -> float:
        """What the turn around a message says of it."""
        answer = turn.answer[:400].lower()
        changed_code = any(not _PROSE_FILE.search(edit.moment.text) for edit in turn.edits)
        return (
            2.6 * changed_code
            + 2.2 * cues.ACCEPTS.search(answer[:200])
            # An agent that hears a rule usually says it back.
            + 1.0 * any(cue.search(answer[:200]) for cue in (cues.FORBIDS, cues.DEMANDS))
            + 0.15 * min(len(terms(answer)), 8) * changed_code
            + 3 * self._share(terms(answer), self._topic)
            - 0.4 * _passing(answer[:200])
            + 0.6 * bool(cues.OBJECTS.search(step.moment.text[:30].lower()))
            + 1.0 * (number < _OPENING_PROMPTS)
            + 1.0 * (number < len(self._said) / 7)
            + 1.5 * (number == 0)
            + 2.0 / (len(self._said) - number)
        )

    def _share(self, found: set[str], among: set[str]) -> float:
        """How much of a text's distinctive wording is in a set. A word that many turns use distinguishes none."""
        rare = {term for term in found if self._spread[term] <= max(5, len(self._said) // 25)}
        return len(rare & among) / (len(rare) + 3)


def _passing(lowered: str) -> float:
    return sum(weight * (1 + (count > 1) / 2) for cue, weight in _PASSES if (count := cue.count(lowered)))


def _only_asks(lowered: str) -> bool:
    return cues.QUESTION.search(lowered) is not None and not cues.REQUEST.search(lowered)
