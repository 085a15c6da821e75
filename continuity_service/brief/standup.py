"""What every agent did in a period, by repository."""

from collections import defaultdict

from continuity_service.brief import exchanges
from continuity_service.brief.landed import commits_and_pull_requests
from continuity_service.handoff import requests
from continuity_service.handoff.episodes import episode
from continuity_service.handoff.record import Record
from continuity_service.history import History, session_filter
from continuity_service.threads.contenders import is_unused_copy
from continuity_service.threads.thread_store import Threads
from threadline.endings import Ending, end_of
from threadline.rpc import cursors
from threadline.system.clock import now
from threadline.text import one_line
from threadline.v1 import continuity_pb2 as pb
from threadline.v1.cost_pb2 import CostResponse
from threadline.v1.history_pb2 import CONDITION_RUNNING, Session
from threadline.v1.search_pb2 import ListSessionsRequest, SessionFilter

_USUAL_PERIOD_MS = 48 * 3_600_000
_QUESTION_WIDTH = 200
_MOST_LISTINGS = 100
_STOPPED = {
    Ending.LIMIT: "The agent reached its usage limit.",
    Ending.API_ERROR: "The model's API failed.",
    Ending.INTERRUPTED: "The agent was interrupted.",
    Ending.UNANSWERED: "The last message had no answer.",
    Ending.MID_TURN: "The agent was in the middle of its turn.",
    Ending.IN_A_CALL: "The agent was in the middle of its turn.",
    Ending.REFUSED: "The agent's last call was refused.",
}


def brief(threads: Threads, request: pb.BriefRequest) -> pb.BriefResponse:
    history = threads.history
    wanted = _wanted(request)
    limit = cursors.page_size(request.limit, default=50, largest=200)
    sessions, cursor = _page(history, wanted, limit, request.cursor)
    response = pb.BriefResponse(
        since=wanted.since,
        until=wanted.until if wanted.HasField("until") else None,
        next_cursor=cursor or None,
    )
    records = [_read(history, session, wanted) for session in sessions]
    by_repository: dict[str, list[Record]] = defaultdict(list)
    for record in sorted(filter(_holds_work, records), key=_ended_at, reverse=True):
        about = _episode(record, wanted)
        if thread := threads.id_of(about.session.id):
            about.thread_id = thread
        response.episodes.append(about)
        by_repository[record.outlines[0].repository].append(record)
    for repo, latest_first in by_repository.items():
        response.repositories.append(_work(history, repo, latest_first[::-1], wanted))
    _add_costs(response, history.cost_by_repository(wanted))
    return response


def _add_costs(response: pb.BriefResponse, cost: CostResponse) -> None:
    if cost.HasField("total_usd"):
        response.usd = cost.total_usd
    response.unpriced_tokens = sum(row.unpriced_tokens for row in cost.rows)
    rows = {row.key: row for row in cost.rows}
    for work in response.repositories:
        if row := rows.get(work.repo):
            work.unpriced_tokens = row.unpriced_tokens
            if row.HasField("usd"):
                work.usd = row.usd


def _page(
    history: History, wanted: SessionFilter, limit: int, cursor: str
) -> tuple[list[Session], str]:
    """Sessions that are left out take no room, or a busy script would hide the person's day."""
    sessions: list[Session] = []
    for _ in range(_MOST_LISTINGS):
        room = limit - len(sessions)
        page = history.page(ListSessionsRequest(filter=wanted, limit=room, cursor=cursor))
        sessions += [one for one in page.sessions if not (is_unused_copy(one) or one.automated)]
        cursor = page.next_cursor
        if not cursor or len(sessions) == limit:
            break
    return sessions, cursor


def _wanted(request: pb.BriefRequest) -> SessionFilter:
    until = request.until if request.HasField("until") else None
    if request.HasField("since"):
        since = request.since.ToMilliseconds()
    else:
        since = min(until.ToMilliseconds() if until else now(), now()) - _USUAL_PERIOD_MS
    wanted = session_filter(request.place if request.HasField("place") else None, since)
    wanted.MergeFrom(SessionFilter(providers=request.providers, until=until, host=request.host))
    return wanted


def _read(history: History, session: Session, period: SessionFilter) -> Record:
    record = history.during(session, period)
    if record.outlines[0].is_cut:
        message = (
            f"{session.short_id} did too much in this period for all of it to be read, so its"
            " earlier answers and commits may be missing. Choose a shorter period."
        )
        history.notice("truncated", message)
    return record


def _holds_work(record: Record) -> bool:
    return bool(record.calls) or any(map(requests.asks_for_something, record.turns))


def _ended_at(record: Record) -> int:
    last = record.steps[-1]
    return last.moment.at.ToMilliseconds() or last.session.started_at.ToMilliseconds()


def _episode(record: Record, period: SessionFilter) -> pb.Episode:
    about = episode(record)
    chosen, about.exchanges_left_out = exchanges.chief_ones(record)
    about.exchanges.extend(chosen)
    is_over = period.HasField("until") and period.until.ToMilliseconds() < now()
    about.is_running = about.session.state == CONDITION_RUNNING and not is_over
    if not about.is_running:
        end = end_of(reversed(record.outlines[0].moments))
        about.stopped = _STOPPED.get(Ending.LIMIT if end.at_limit else end.ending, "")
        about.question = one_line(" ".join(requests.open_questions(record)), _QUESTION_WIDTH)
    return about


def _work(
    history: History, repo: str, records: list[Record], period: SessionFilter
) -> pb.RepositoryWork:
    sessions = [record.sessions[0] for record in records]
    delegated = [
        _read(history, subagent, period)
        for session in sessions
        if session.subagent_count
        for subagent in history.subagents(session.id, period)
    ]
    commits, pull_requests = commits_and_pull_requests([*records, *delegated])
    return pb.RepositoryWork(
        repo=repo,
        session_ids=[session.id for session in sessions],
        commits=commits,
        pull_requests=pull_requests,
    )
