"""The sessions of one piece of work, as one run of moments."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from continuity_service.handoff.cues import LIMIT_NOTICE
from threadline.v1 import history_pb2 as history
from threadline.v1 import search_pb2 as pb

_LONGEST_NOTICE = 400


@dataclass(slots=True)
class Step:
    """A moment, and where it stands in the whole."""

    moment: pb.Moment
    session: history.Session
    position: int = 0


@dataclass(slots=True, eq=False)
class Item:
    """Something that a handoff may hold."""

    text: str
    step: Step | None = None
    score: float = 0
    offset: int = 0
    """Its place among the items of its step."""
    voice: str = ""
    """ "agent" for a claim, "person", or empty for a recorded fact."""
    detail: str = ""
    """Tool output, to be quoted as data."""

    @property
    def order(self) -> tuple[int, int]:
        return self.step.position if self.step else -1, self.offset


@dataclass(slots=True, eq=False)
class Turn:
    """A prompt, if there was one, and all that the agent did until the next."""

    prompt: Step | None
    steps: list[Step] = field(default_factory=list)

    @property
    def answer(self) -> str:
        return " ".join(step.moment.text for step in self.steps if step.moment.kind == history.KIND_ASSISTANT)

    @property
    def edits(self) -> list[Step]:
        edits = [step for step in self.steps if step.moment.action == history.ACTION_EDIT]
        return [step for step in edits if step.moment.outcome != pb.OUTCOME_REFUSED]


def is_answer(step: Step) -> bool:
    """Whether the person said it within a turn, to the agent's question or as they refused a call."""
    return step.moment.HasField("reply_to")


def is_limit_notice(moment: pb.Moment) -> bool:
    return (
        moment.kind in (history.KIND_SYSTEM, history.KIND_ASSISTANT)
        and len(moment.text) < _LONGEST_NOTICE
        # An agent that is working on a rate limiter says such things too, but not as its opening words.
        and (found := LIMIT_NOTICE.search(moment.text.lower())) is not None
        and (moment.kind == history.KIND_SYSTEM or found.start() < 20)
    )


def hit_limit(outline: pb.OutlineResponse) -> bool:
    """Whether the agent's last word was that it may do no more."""
    kinds = (history.KIND_SYSTEM, history.KIND_ASSISTANT, history.KIND_TOOL_CALL)
    answers = [moment for moment in outline.moments if moment.kind in kinds]
    last = next((one for one in reversed(answers) if one.kind != history.KIND_SYSTEM or is_limit_notice(one)), None)
    return last is not None and is_limit_notice(last)


class Record:
    """`outlines` are oldest first, and the last is where the work stopped."""

    def __init__(self, outlines: Sequence[pb.OutlineResponse]) -> None:
        self.outlines = outlines
        self.sessions = [outline.session for outline in outlines]
        timed: list[tuple[int, int, int, Step]] = []
        known = {session.id for session in self.sessions}
        for number, outline in enumerate(outlines):
            at, has_original = outline.session.started_at.ToMilliseconds(), outline.session.parent_id in known
            for moment in outline.moments:
                at = max(at, moment.at.seconds * 1000)
                if not (
                    moment.kind == history.KIND_SYSTEM or is_limit_notice(moment) or (moment.inherited and has_original)
                ):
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
                turns.append(Turn(step))
            elif step.moment.kind != history.KIND_COMPACTION:
                turns[-1].steps.append(step)
        return turns

    def lateness(self, step: Step) -> float:
        """From 0 at the start to 1 at the end."""
        return (step.position + 1) / len(self.steps)

    def before(self, step: Step, most: int) -> list[Step]:
        return self.steps[max(step.position - most, 0) : step.position]

    def pointer(self, session_id: str, seq: int) -> Step | None:
        """For an event that lies before the moments. None when it is a sub-agent's."""
        session = next((one for one in self.sessions if one.id == session_id), None)
        return Step(pb.Moment(seq=seq), session, -1) if session else None

    def _of(self, kind: int) -> list[Step]:
        return [step for step in self.steps if step.moment.kind == kind]
