"""The sessions that an agent is still at work in, and the files that it is changing."""

from collections.abc import Iterable, Sequence

from continuity_service.handoff.quotes import relative
from continuity_service.handoff.record import Record
from continuity_service.history import History
from threadline.v1 import history_pb2
from threadline.v1.work_pb2 import Running

_FILES = 12


def among(
    history: History, sessions: Iterable[history_pb2.Session], asking: Sequence[str] = ()
) -> list[Running]:
    """The session that asks is left out: it runs, but it is handing its own work over."""
    records = [
        history.glance([one])
        for one in sessions
        if one.state == history_pb2.CONDITION_RUNNING and one.native_id not in asking
    ]
    return [Running(session=record.sessions[0], files=editing(record)) for record in records]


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
