"""Why a session stopped, and which to-do list was still in use."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from continuity_service.handoff import requests
from continuity_service.handoff.quotes import code
from continuity_service.handoff.record import Record, Step, is_limit_notice
from threadline.v1 import history_pb2 as history
from threadline.v1 import search_pb2 as pb

# Both are the agents' own fixed notices, and are looked for only in events that the agent's program
# wrote.
_INTERRUPTION = re.compile(
    r"\[Request interrupted|<turn_aborted>|(?:Request|Operation) (?:was )?(?:aborted|cancelled)"
)
_API_ERROR = re.compile(
    r"\W*(?:API ?Error|\w*Error:|[45]\d\d\b|unexpected status|stream (?:error|disconnected)"
    r"|exceeded retry limit"
    r"|Invalid API key|Prompt is too long|Please run /login|Connection error|Request timed out)",
    re.IGNORECASE,
)
_MID_TURN = "It ends in the middle of the agent's turn."
_WORK = (history.KIND_ASSISTANT, history.KIND_TOOL_CALL)
# An agent that keeps its list up touches it at least this often, and once more as it ends its turn.
_CALLS_BETWEEN_UPDATES, _CALLS_AFTER_THE_LAST_UPDATE = 40, 2
_CLOSED = ("completed", "done", "cancelled", "canceled", "deleted")


class Stop(NamedTuple):
    why: str
    step: Step | None
    is_mid_turn: bool = False
    """Nothing in the record ended the turn, so the agent may still be at work."""


def hit_limit(outline: pb.OutlineResponse) -> bool:
    """Whether the agent's last word was that it may do no more."""
    return any(map(is_limit_notice, _after_the_work(outline.moments)))


def stop(record: Record) -> Stop:
    outline = record.outlines[-1]
    for moment in reversed(_after_the_work(outline.moments)):
        step = Step(moment, outline.session)
        if is_limit_notice(moment):
            return Stop(
                f"{outline.session.provider} reached its own usage limit, which does not"
                " apply to you.",
                step,
            )
        if moment.origin == history.ORIGIN_INJECTED and _API_ERROR.match(moment.text):
            return Stop(f"The model's API failed: {code(moment.text)}", step)
        if moment.origin == history.ORIGIN_INJECTED and _INTERRUPTION.match(moment.text):
            return Stop("The person interrupted the agent.", step)
        if moment.kind == history.KIND_USER and moment.origin != history.ORIGIN_INJECTED:
            return Stop("The person's latest message has no answer yet.", step, is_mid_turn=True)
    work = [
        step
        for step in record.steps
        if step.session.id == outline.session.id and step.moment.kind in _WORK
    ]
    if not work:
        return Stop("The agent has not begun.", None)
    last = work[-1]
    if last.moment.kind == history.KIND_ASSISTANT:
        if requests.questions_in(last):
            return Stop("The agent asked a question, which the person has not answered.", last)
        if not record.turns[-1].is_closed:
            return Stop(_MID_TURN, last, is_mid_turn=True)
        return Stop("The agent ended its turn.", last)
    if last.moment.outcome == pb.OUTCOME_REFUSED:
        return Stop("The agent's last call was refused, and it has done nothing since.", last)
    return Stop(_MID_TURN, last, is_mid_turn=True)


def open_todos(record: Record) -> tuple[Step | None, list[history.Todo]]:
    """The last list and its open items, unless the work has gone on without it."""
    written = next((step for step in reversed(record.calls) if step.moment.todos), None)
    if not written:
        return None, []
    calls_since = sum(step.position > written.position for step in record.calls)
    turn = next(turn for turn in reversed(record.turns) if written in turn.steps)
    current = requests.current(record)
    is_superseded = current and current.prompt and current.prompt.position > written.position
    most = _CALLS_AFTER_THE_LAST_UPDATE if turn.is_closed else _CALLS_BETWEEN_UPDATES
    if calls_since > (_CALLS_AFTER_THE_LAST_UPDATE if is_superseded else most):
        return None, []
    return written, [todo for todo in written.moment.todos if todo.status not in _CLOSED]


def _after_the_work(moments: Sequence[pb.Moment]) -> Sequence[pb.Moment]:
    for at in range(len(moments), 0, -1):
        if moments[at - 1].kind in _WORK and not is_limit_notice(moments[at - 1]):
            return moments[at:]
    return moments
