"""Why a session stopped, and which to-do list was still in use."""

from typing import NamedTuple

from continuity_service.handoff import requests
from continuity_service.handoff.quotes import code
from continuity_service.handoff.record import Record, Step
from threadline.endings import Ending, end_of
from threadline.v1 import history_pb2 as history

_MID_TURN = "It ends in the middle of the agent's turn."
_WHY = {
    Ending.INTERRUPTED: "The person interrupted the agent.",
    Ending.UNANSWERED: "The person's latest message has no answer yet.",
    Ending.MID_TURN: _MID_TURN,
    Ending.IN_A_CALL: _MID_TURN,
    Ending.REFUSED: "The agent's last call was refused, and it has done nothing since.",
    Ending.TURN_ENDED: "The agent ended its turn.",
}
_OF_WORK = (Ending.MID_TURN, Ending.IN_A_CALL, Ending.REFUSED, Ending.TURN_ENDED)
# An agent that keeps its list up touches it at least this often, and once more as it ends its turn.
_CALLS_BETWEEN_UPDATES, _CALLS_AFTER_THE_LAST_UPDATE = 40, 2
_CLOSED = ("completed", "done", "cancelled", "canceled", "deleted")


class Stop(NamedTuple):
    why: str
    step: Step | None


_NOT_BEGUN = Stop("The agent has not begun.", None)


def stop(record: Record) -> Stop:
    outline = record.outlines[-1]
    ending, moment, _ = end_of(reversed(outline.moments))
    if moment is None:
        return _NOT_BEGUN
    step = Step(moment, outline.session)
    if ending == Ending.LIMIT:
        agent = outline.session.provider
        return Stop(f"{agent} reached its own usage limit, which does not apply to you.", step)
    if ending == Ending.API_ERROR:
        return Stop(f"The model's API failed: {code(moment.text)}", step)
    if ending not in _OF_WORK:
        return Stop(_WHY[ending], step)
    own = (one for one in reversed(record.steps) if one.session.id == outline.session.id)
    # What it inherited from an earlier session of the record is none of its own steps.
    if not (last := next((one for one in own if one.moment.seq == moment.seq), None)):
        return _NOT_BEGUN
    if moment.kind == history.KIND_ASSISTANT and requests.questions_in(last):
        return Stop("The agent asked a question, which the person has not answered.", last)
    return Stop(_WHY[ending], last)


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
