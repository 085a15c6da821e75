"""Which sessions an agent is still at work in. The record shows it, so no process is looked for."""

from collections.abc import Iterable, Sequence

from continuity_service.handoff.quotes import relative
from continuity_service.handoff.record import Record
from continuity_service.handoff.stops import stop
from continuity_service.history import History, updated
from threadline.system.clock import now
from threadline.v1 import history_pb2, search_pb2
from threadline.v1.work_pb2 import Running

# A working agent records something this often, unless it waits for a call.
_QUIET_MS, _QUIET_IN_A_CALL_MS = 2 * 60_000, 10 * 60_000
_FILES = 12


def among(
    history: History, sessions: Iterable[history_pb2.Session], asking: Sequence[str] = ()
) -> list[Running]:
    """The session that asks is left out: it runs, but it is handing its own work over."""
    recent = [
        one
        for one in sessions
        if now() - updated(one) < _QUIET_IN_A_CALL_MS and not one.source_missing
    ]
    records = [history.glance([one]) for one in recent if one.native_id not in asking]
    return [
        Running(session=record.sessions[0], files=editing(record))
        for record in records
        if is_running(record)
    ]


def is_running(record: Record) -> bool:
    session, ending = record.sessions[-1], stop(record)
    if (
        not (ending.is_mid_turn and ending.step and session.present_on)
        or ending.step.moment.inherited
    ):
        return False
    is_in_a_call = ending.step.moment.outcome == search_pb2.OUTCOME_UNANSWERED
    return now() - updated(session) < (_QUIET_IN_A_CALL_MS if is_in_a_call else _QUIET_MS)


def editing(record: Record) -> list[str]:
    """The files that it changed in its present turn, the latest first."""
    session = record.sessions[-1]
    prompt = record.turns[-1].prompt
    since = prompt.moment.seq if prompt else 0
    paths = [
        file.path
        for file in record.outlines[-1].files
        if file.seq >= since and file.session_id == session.id
    ]
    return [relative(path, session.worktree or session.cwd) for path in paths[:_FILES]]
