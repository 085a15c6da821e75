"""The agent's latest calls, with the part of each result that the next agent would want."""

from collections.abc import Iterable

from continuity_service.handoff import checks
from continuity_service.handoff.passages import Passage, fact
from continuity_service.handoff.quoting import code, relative
from continuity_service.handoff.record import Record, Step
from threadline.commands import is_look
from threadline.v1 import history_pb2 as history
from threadline.v1 import search_pb2 as pb

_IN_FLIGHT, _LATEST, _SUMMED_UP = 100.0, 14.0, 0.6
# What a look printed can be printed again, so it waits this many times longer than another result.
_LOOK_DELAY = 3.0
_ENDINGS = {
    pb.OUTCOME_SUCCEEDED: "passed",
    pb.OUTCOME_UNANSWERED: "was in flight, with no result recorded",
    pb.OUTCOME_UNKNOWN: "ran, with no outcome recorded",
    pb.OUTCOME_REFUSED: "was refused",
    pb.OUTCOME_INTERRUPTED: "was interrupted",
}
_CALLS_SHOWN, _LINES_OF_A_RUN, _LINES_OF_A_LOOK = 30, 4, 12


def latest(record: Record, failing: list[Step], folder: str) -> list[Passage]:
    """Of a turn that no message sums up. Those of any other turn get only the room that nothing else wants."""
    turn = next((turn for turn in reversed(record.turns) if turn.calls), None)
    if not turn:
        return []
    is_summed_up = any(later.is_closed for later in record.turns[record.turns.index(turn) :])
    last_of_each = {step.moment.text: step for step in turn.calls if not step.moment.todos}
    steps = sorted(last_of_each.values(), key=lambda step: -step.position)[:_CALLS_SHOWN]
    passages = []
    for back, step in enumerate(steps):
        only_looked = _only_looked(step)
        weight = (_SUMMED_UP if is_summed_up else _LATEST) * (0.7 if only_looked else 1) / (1 + back / 2)
        if step.moment.outcome == pb.OUTCOME_UNANSWERED and back < 3 and not is_summed_up:
            weight = _IN_FLIGHT
        lines = [] if step in failing or (only_looked and is_summed_up) else _lines(step)
        passages.append(fact([_headline(step, folder), *quoted(lines, folder)], weight, step))
        for piece in passages[-1].pieces[1:]:
            piece.level *= _LOOK_DELAY if only_looked else 1
    return passages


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
    if _only_looked(step) or (moment.outcome == pb.OUTCOME_SUCCEEDED and moment.action != history.ACTION_SHELL):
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
        return [line for line in lines if line.startswith("+") and not line.startswith("+++")][:_LINES_OF_A_LOOK]
    return lines[:_LINES_OF_A_LOOK] if _only_looked(step) else lines[-_LINES_OF_A_RUN:]
