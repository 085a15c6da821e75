"""The conversation in its own words, with a weight on each message."""

from collections.abc import Iterator

from continuity_service.handoff import repetition, requests, rules
from continuity_service.handoff.passages import AGENT, PERSON, Passage
from continuity_service.handoff.pieces import Piece, pieces_of
from continuity_service.handoff.quotes import relative
from continuity_service.handoff.record import Record, Step, Turn, is_answer
from threadline import wording
from threadline.v1 import history_pb2 as history

# A passage of weight 10 gets ten times the room of one of weight 1.
_CURRENT_REQUEST = 24.0
_SPELLED_OUT_REQUEST = 12.0
_OPENING_REQUEST = 7.0
_OLD_PROMPT, _RECENT_PROMPT, _SMALL_TALK = 6.5, 4.0, 0.2
_LAST_ANSWER = 28.0
_RECENT_ANSWER = 15.0
_OLD_ANSWER = 0.8
_LATEST_NOTE, _RUNNING_NOTE = 10.0, 4.0
_SUMMARY = 9.0
# A pasted line waits this many times longer than a sentence in its place would.
_PASTED_DELAY = 2.5
_FINDING_ADVANCE = 10.0
_ANSWER = 0.9
_WORDS_OF_A_FULL_PROMPT = 5
_OLD_NOTES_READ = 120
_EXPLANATION_BYTES = 400


class Story:
    def __init__(self, record: Record, folder: str) -> None:
        self._record, self._folder = record, folder
        self.current = requests.current(record)
        self.overtaken = requests.overtaken(record)
        self._spelled_out = requests.last_spelled_out(record)
        self._opening = next(filter(requests.asks_for_something, record.turns), None)
        self._last_answer = next(
            (turn.closing for turn in reversed(record.turns) if turn.replies), None
        )
        self.passages = sorted([*self._of_the_person(), *self._of_the_agent()], key=position)
        wanted_whole = (self._last_answer, self.current and self.current.prompt)
        repetition.delay([passage for passage in self.passages if passage.step not in wanted_whole])
        rules.protect([passage for passage in self.passages if passage.voice == PERSON])

    def summary(self) -> Passage | None:
        """What the agent wrote when it last compacted its context."""
        step = next(
            (one for one in reversed(self._record.summaries) if one.moment.text.strip()), None
        )
        return message(step, AGENT, _SUMMARY, self._folder) if step else None

    def _of_the_person(self) -> Iterator[Passage]:
        said_later: set[str] = set()
        for age, turn in enumerate(reversed(self._record.turns)):
            lasting = _OLD_PROMPT / (1 + age / 200)
            passing = _RECENT_PROMPT / (1 + age / 3)
            if turn.prompt:
                question = requests.question_before(turn)
                preface = f'(asked "{question}")' if question else ""
                if turn is self.overtaken:
                    preface = f"(still in hand when the next came) {preface}".strip()
                words = f"{question} {turn.prompt.moment.text}".lower()
                own = _SMALL_TALK if words in said_later else lasting * _fullness(words) + passing
                yield message(
                    turn.prompt, PERSON, self._prompt_weight(turn, own), self._folder, preface
                )
                said_later.add(words)
            for answer in filter(is_answer, turn.steps):
                yield message(
                    answer,
                    PERSON,
                    _ANSWER * (lasting + passing),
                    self._folder,
                    requests.context_of(answer),
                )

    def _prompt_weight(self, turn: Turn, by_age: float) -> float:
        if turn is self.current:
            return _CURRENT_REQUEST
        if turn in (self._spelled_out, self.overtaken):
            return _SPELLED_OUT_REQUEST
        if turn is self._opening:
            return max(by_age, _OPENING_REQUEST)
        is_empty = turn.prompt and wording.is_small_talk(turn.prompt.moment.text)
        return _SMALL_TALK if is_empty and not requests.asks_for_something(turn) else by_age

    def _of_the_agent(self) -> Iterator[Passage]:
        age, old_notes = 0.0, 0
        for turn in reversed(self._record.turns):
            if not (replies := turn.replies):
                continue
            closing = turn.closing
            weight = (
                (_OLD_ANSWER + _RECENT_ANSWER / max(age, 1)) * _substance(closing)
                if age
                else _LAST_ANSWER
            )
            yield message(closing, AGENT, weight, self._folder)
            # What it says as it works matters most where no closing message sums the turn up.
            notes = [reply for reply in reversed(replies) if reply is not closing]
            share = 0.3 if turn.is_closed else 1.0
            for back, note in enumerate(notes):
                old_notes += age > 1
                if old_notes <= _OLD_NOTES_READ:
                    weight = (
                        _substance(note) * _RUNNING_NOTE
                        if age
                        else _substance(note) ** 0.3 * _LATEST_NOTE
                    )
                    weight *= share / (1 + age) / (1 + back / 4)
                    yield message(note, AGENT, max(weight, 0.05), self._folder)
            # A "Committed." must not push the answer before it into the past.
            age += min(max(len(closing.moment.text) / 600, 0.3), 1)


def message(step: Step, voice: str, weight: float, folder: str, preface: str = "") -> Passage:
    pieces = pieces_of(relative(step.moment.text, folder))
    passage = Passage(pieces, step, voice, preface).weigh(weight, _by_need(pieces, step))
    if not all(piece.is_pasted for piece in pieces):
        for piece in pieces:
            piece.level *= _PASTED_DELAY if piece.is_pasted else 1
    return passage


def _fullness(prompt: str) -> float:
    """How much a prompt says, from 0 to 1.

    Chores such as "commit it" and "create pr" name no subject.
    """
    return min((1 + len(wording.terms(prompt[:400]))) / _WORDS_OF_A_FULL_PROMPT, 1)


def _substance(reply: Step) -> float:
    """A short message announces a step or confirms one. A long one explains something."""
    return min(len(reply.moment.text.encode()) / _EXPLANATION_BYTES, 1)


def position(passage: Passage) -> int:
    return passage.step.position if passage.step else -1


def _by_need(pieces: list[Piece], step: Step) -> list[Piece]:
    """A message opens with its point, and closes with its question or its next step."""
    prose = [piece for piece in pieces if not piece.is_pasted]
    if len(prose) > 3 and step.moment.kind != history.KIND_COMPACTION:
        prose.insert(2, prose.pop())
    if step.moment.kind == history.KIND_ASSISTANT:
        places = {piece: float(at) for at, piece in enumerate(prose)}
        prose.sort(
            key=lambda piece: (
                places[piece] / (_FINDING_ADVANCE if wording.may_be_a_finding(piece.text) else 1)
            )
        )
    return prose + [piece for piece in pieces if piece.is_pasted]
