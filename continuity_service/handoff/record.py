"""The sessions of one piece of work, as one run of moments."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from threadline.endings import announces_a_step, is_limit_notice
from threadline.v1 import history_pb2 as history
from threadline.v1 import search_pb2 as pb

# A closing message this short is a postscript when a far longer one stands just before it.
_POSTSCRIPT, _CALLS_BEFORE_A_POSTSCRIPT = 200, 2


@dataclass(slots=True, eq=False)
class Step:
    """A moment, and where it stands in the whole."""

    moment: pb.Moment
    session: history.Session
    position: int = 0


@dataclass(slots=True, eq=False)
class Turn:
    """A prompt, if there was one, and all that happened until the next."""

    prompt: Step | None
    follows: Step | None = None
    """The agent's message that stands directly before the prompt."""
    steps: list[Step] = field(default_factory=list)

    @property
    def replies(self) -> list[Step]:
        return [step for step in self.steps if step.moment.kind == history.KIND_ASSISTANT]

    @property
    def calls(self) -> list[Step]:
        return [step for step in self.steps if step.moment.kind == history.KIND_TOOL_CALL]

    @property
    def edits(self) -> list[Step]:
        edits = [step for step in self.steps if step.moment.action == history.ACTION_EDIT]
        return [
            step
            for step in edits
            if step.moment.outcome not in (pb.OUTCOME_REFUSED, pb.OUTCOME_FAILED)
        ]

    @property
    def is_closed(self) -> bool:
        """Whether it ends with a message, other than one that announces the next step."""
        last = self.steps[-1].moment if self.steps else None
        return (
            last is not None
            and last.kind == history.KIND_ASSISTANT
            and not announces_a_step(last.text)
        )

    @property
    def closing(self) -> Step:
        """The message that sums it up. Only for a turn that has replies."""
        *earlier, last = self.replies
        if earlier and len(last.moment.text) < _POSTSCRIPT < len(earlier[-1].moment.text) / 3:
            is_near = last.position - earlier[-1].position <= _CALLS_BEFORE_A_POSTSCRIPT + 1
            return earlier[-1] if is_near else last
        return last


def is_answer(step: Step) -> bool:
    """Whether the person said it within a turn, to the agent's question or as they
    refused a call.
    """
    return step.moment.HasField("reply_to")


def _is_conversation(moment: pb.Moment) -> bool:
    is_notice = moment.kind == history.KIND_SYSTEM or (moment.kind, moment.origin) == (
        history.KIND_USER,
        history.ORIGIN_INJECTED,
    )
    is_empty = moment.kind == history.KIND_ASSISTANT and not moment.text.strip()
    return not (is_notice or is_empty or is_limit_notice(moment))


class Record:
    """The steps and turns of one piece of work.

    `outlines` are oldest first, and the last is where the work stopped.
    """

    def __init__(self, outlines: Sequence[pb.OutlineResponse]) -> None:
        self.outlines = outlines
        self.sessions = [outline.session for outline in outlines]
        timed: list[tuple[int, int, int, Step]] = []
        known = {session.id for session in self.sessions}
        for number, outline in enumerate(outlines):
            at = outline.session.started_at.ToMilliseconds()
            has_original = outline.session.parent_id in known
            for moment in outline.moments:
                at = max(at, moment.at.seconds * 1000)
                if _is_conversation(moment) and not (moment.inherited and has_original):
                    timed.append((at, number, len(timed), Step(moment, outline.session)))
        self.steps = [step for *_, step in sorted(timed)]
        for position, step in enumerate(self.steps):
            step.position = position

    @cached_property
    def prompts(self) -> list[Step]:
        return [step for step in self._of(history.KIND_USER) if not is_answer(step)]

    @cached_property
    def replies(self) -> list[Step]:
        return self._of(history.KIND_ASSISTANT)

    @cached_property
    def calls(self) -> list[Step]:
        return self._of(history.KIND_TOOL_CALL)

    @cached_property
    def summaries(self) -> list[Step]:
        return self._of(history.KIND_COMPACTION)

    @cached_property
    def turns(self) -> list[Turn]:
        turns = [Turn(None)]
        for step in self.steps:
            if step.moment.kind == history.KIND_USER and not is_answer(step):
                before = self.steps[step.position - 1] if step.position else None
                turns.append(
                    Turn(
                        step,
                        before if before and before.moment.kind == history.KIND_ASSISTANT else None,
                    )
                )
            elif step.moment.kind != history.KIND_COMPACTION:
                turns[-1].steps.append(step)
        return turns

    def pointer(self, session_id: str, seq: int) -> Step | None:
        """A step that only points at an event.

        For an event that lies before the moments. None when it is a sub-agent's.
        """
        session = next((one for one in self.sessions if one.id == session_id), None)
        return Step(pb.Moment(seq=seq), session, -1) if session else None

    def _of(self, kind: int) -> list[Step]:
        return [step for step in self.steps if step.moment.kind == kind]
