"""The agent's latest calls, with the part of each result that the next agent would want."""

from collections.abc import Iterable
from itertools import islice, takewhile

from continuity_service.handoff import checks
from continuity_service.handoff.passages import Passage, fact
from continuity_service.handoff.quotes import code, relative
from continuity_service.handoff.record import Record, Step
from threadline.system.shell_commands import is_look
from threadline.v1 import history_pb2 as history
from threadline.v1 import search_pb2 as pb

_IN_FLIGHT, _LATEST, _SUMMED_UP = 100.0, 14.0, 0.6
# What a look printed can be printed again, so it waits this many times longer than another result.
_LOOK_DELAY = 3.0
_ENDINGS = {
    pb.OUTCOME_SUCCEEDED: "passed",
    pb.OUTCOME_UNANSWERED: "has no result recorded",
    pb.OUTCOME_UNKNOWN: "ran, with no outcome recorded",
    pb.OUTCOME_REFUSED: "was refused",
    pb.OUTCOME_INTERRUPTED: "was interrupted",
}
_CUT = "[…]"
_CALLS_AT_ONCE = 3
_CALLS_SHOWN = 30
_LINES_OF_A_RUN = 4
_LINES_OF_A_LOOK = 12


def latest(record: Record, failing: list[Step], folder: str) -> list[Passage]:
    """The calls of the last turn that made any.

    Of a turn that no message sums up. Those of any other turn get only the room that nothing else
    wants.
    """
    turn = next((turn for turn in reversed(record.turns) if turn.calls), None)
    if not turn:
        return []
    is_summed_up = any(later.is_closed for later in record.turns[record.turns.index(turn) :])
    last_of_each = {step.moment.text: step for step in turn.calls if not step.moment.todos}
    steps = sorted(last_of_each.values(), key=lambda step: -step.position)[:_CALLS_SHOWN]
    edits = turn.edits
    in_flight = _in_flight(record)
    passages = []
    for back, step in enumerate(steps):
        only_looked = _only_looked(step)
        # Edits are what a turn that was cut has done, so they fade slowly.
        fading = 1 + back / (8 if step in edits else 2)
        weight = (_SUMMED_UP if is_summed_up else _LATEST) * (0.7 if only_looked else 1) / fading
        is_in_flight = step in in_flight
        if is_in_flight:
            weight = _IN_FLIGHT
        lines = [] if step in failing or (only_looked and is_summed_up) else _lines(step)
        headline = _headline(step, folder)
        if is_in_flight:
            headline = f"{checks.command_of(step, folder)} was in flight, with no result recorded"
        passages.append(fact([headline, *quoted(lines, folder)], weight, step))
        for piece in passages[-1].pieces[1:]:
            piece.level *= _LOOK_DELAY if only_looked or step in edits else 1
    return passages


def _in_flight(record: Record) -> list[Step]:
    """The calls without a result among those with which the record ends.

    Earlier ones the agent has got past.
    """
    ending = takewhile(
        lambda step: step.moment.kind == history.KIND_TOOL_CALL, reversed(record.steps)
    )
    return [
        step
        for step in islice(ending, _CALLS_AT_ONCE)
        if step.moment.outcome == pb.OUTCOME_UNANSWERED
    ]


def quoted(lines: Iterable[str], folder: str) -> list[str]:
    return [f"> {code(relative(line, folder))}" for line in lines]


def _only_looked(step: Step) -> bool:
    moment = step.moment
    if moment.outcome != pb.OUTCOME_SUCCEEDED:
        return False
    if moment.action == history.ACTION_SHELL:
        return is_look(moment.text)
    return moment.action in (history.ACTION_READ, history.ACTION_SEARCH)


def _headline(step: Step, folder: str) -> str:
    moment = step.moment
    if moment.outcome == pb.OUTCOME_FAILED:
        return checks.failure(step, folder)
    if _only_looked(step) or (
        moment.outcome == pb.OUTCOME_SUCCEEDED and moment.action != history.ACTION_SHELL
    ):
        return checks.command_of(step, folder)
    return f"{checks.command_of(step, folder)} {_ENDINGS[moment.outcome]}"


def _lines(step: Step) -> list[str]:
    moment = step.moment
    if moment.outcome == pb.OUTCOME_FAILED:
        return checks.error_lines(moment.output)
    if moment.outcome == pb.OUTCOME_REFUSED:
        return []
    lines = checks.printed_lines(moment.output)
    if moment.action == history.ACTION_EDIT:
        return [line for line in lines if line.startswith("+") and not line.startswith("+++")][
            :_LINES_OF_A_LOOK
        ]
    if len(lines) <= _LINES_OF_A_LOOK:
        return lines
    if _only_looked(step):
        return [*lines[:_LINES_OF_A_LOOK], _CUT]
    return [f"{_CUT} {lines[-_LINES_OF_A_RUN]}", *lines[1 - _LINES_OF_A_RUN :]]
