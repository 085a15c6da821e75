"""What a handoff may hold, in the sections and the order in which it is read."""

from collections.abc import Sequence

from continuity_service.handoff import calls, checks, facts
from continuity_service.handoff.passages import PERSON, Passage, Section, fact
from continuity_service.handoff.pieces import pieces_of
from continuity_service.handoff.record import Record
from continuity_service.handoff.story import Story, position
from threadline.tokens import fit
from threadline.v1 import continuity_pb2 as pb
from threadline.wording import terms

_GOAL, _FIRST_NOTE = 100.0, 14.0
_GOAL_TOKENS = 150


class Contents:
    """The passages of one handoff, before any budget is applied.

    `goal` is what the person says, as they hand the work over, that it is now for.
    """

    def __init__(
        self,
        record: Record,
        tree: pb.WorkTree,
        folder: str,
        notes: Sequence[str],
        goal: str,
        is_running: bool,
    ) -> None:
        self._story = Story(record, folder)
        self._summary = self._story.summary()
        self._is_cut_short = any(outline.prompts_left_out for outline in record.outlines)
        failing = checks.failing(record)
        self._calls = calls.latest(record, failing, folder)
        self._facts = [
            facts.ending(record, is_running),
            *facts.sections(record, failing, tree, folder),
        ]
        self._goal = Section(
            "What to do now", [fact([fit(goal, _GOAL_TOKENS)], _GOAL)] if goal else []
        )
        self._notes = Section(
            "Notes kept for this work", [_note(text, rank) for rank, text in enumerate(notes)]
        )
        if wanted := terms(goal):
            _favour(wanted, [*self._story.passages, *self._notes.passages])

    def sections(self, budget: int) -> list[Section]:
        summary = [self._summary] if self._summary and self._needs(self._summary, budget) else []
        return [
            self._goal,
            self._notes,
            Section("The agent's own summary of the earlier turns", summary),
            *self._conversation(sorted([*self._story.passages, *self._calls], key=position)),
            *self._facts,
        ]

    def of_the_person(self) -> list[Section]:
        return [
            self._notes,
            *self._conversation([one for one in self._story.passages if one.voice == PERSON]),
        ]

    def _conversation(self, passages: list[Passage]) -> list[Section]:
        turns = filter(None, [self._story.overtaken, self._story.current])
        asked = [turn.prompt.position for turn in turns if turn.prompt]
        first = min(asked, default=-1)
        since = [one for one in passages if position(one) > first and position(one) not in asked]
        return [
            Section("Earlier, oldest first", [one for one in passages if position(one) < first]),
            Section("The current request", [one for one in passages if position(one) in asked]),
            Section("Since then" if asked else "What was said", since),
        ]

    def _needs(self, summary: Passage, budget: int) -> bool:
        """Whether the compaction's summary should be offered.

        Only when the turns that it sums up cannot speak for themselves.
        """
        earlier = [one for one in self._story.passages if position(one) < position(summary)]
        whole = sum(piece.tokens for one in self._story.passages for piece in one.pieces)
        return self._is_cut_short or whole > budget or all(one.voice == PERSON for one in earlier)


def _note(text: str, rank: int) -> Passage:
    return Passage(pieces_of(text)).weigh(_FIRST_NOTE / (1 + rank / 2))


def _favour(wanted: set[str], passages: list[Passage]) -> None:
    for passage in passages:
        for piece in passage.pieces:
            piece.level /= 1 + 12 * len(wanted & terms(piece.text)) / len(wanted)
