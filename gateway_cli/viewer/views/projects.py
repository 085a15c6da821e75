"""The repositories, and the state of the work in each."""

from collections import defaultdict
from collections.abc import Iterable

from gateway_cli.operations import projects as operations
from gateway_cli.operations.filters import session_filter
from gateway_cli.operations.sessions import repo_timeline
from gateway_cli.operations.statistics import total_usage
from gateway_cli.replies import standup
from gateway_cli.replies.plain_json import plain
from gateway_cli.viewer.page import Json, Visit
from gateway_cli.viewer.views import numbers
from threadline.errors import ThreadlineError, explain, usage
from threadline.system.clock import DAY, now
from threadline.v1.continuity_pb2 import Place, Thread
from threadline.v1.history_pb2 import Session
from threadline.v1.search_pb2 import SessionFilter

OPEN_STATES = ("active", "dormant")
_OPEN_WITHIN_MS = 30 * DAY
_SESSIONS_READ = 200
_SESSIONS, _TASKS, _FINISHED_TASKS, _NOTES = 25, 100, 20, 20


def projects(visit: Visit) -> Json:
    workers = defaultdict(list)
    found = total_usage(visit.connection, limit=numbers.ROWS)
    for agent in found.agents:
        its_own = total_usage(visit.connection, session_filter([agent.name]), numbers.ROWS)
        for repo in its_own.repos:
            workers[repo.name].append(agent.name)
    return {"stats": plain(found), "workers": workers}


def project(visit: Visit) -> Json:
    connection, wanted = visit.connection, visit.wanted()
    place, _ = _named(visit)
    timeline = repo_timeline(connection, wanted, _SESSIONS, visit.text("cursor"))
    threads = operations.project_threads(connection, place, (*OPEN_STATES, "closed"))
    tasks = operations.project_tasks(connection, place, (), _TASKS, visit.text("tasks"))
    finished = operations.project_tasks(
        connection, place, ("landed", "dropped"), _FINISHED_TASKS, visit.text("finished")
    )
    board = operations.project_board(connection, place, _NOTES, visit.text("board"))
    return {
        "columns": numbers.over_time(visit, wanted, [one.provider for one in timeline.agents]),
        "timeline": visit.took(timeline),
        "status": visit.took(operations.project_status(connection, place)),
        "threads": with_checkpoints(visit, threads),
        "tasks": visit.took(tasks),
        "finished": visit.took(finished),
        "board": visit.took(board),
        "brain": None if visit.is_dropped else _brain(visit, place),
    }


def left_open(visit: Visit) -> Json:
    """A part of a project's page. It reads a month of sessions, so the page fetches it later."""
    place, latest = _named(visit)
    return {"open": open_items(visit, place, visit.wanted(), latest)}


def with_checkpoints(visit: Visit, threads: Iterable[Thread]) -> list[Json]:
    return [
        plain(thread) | visit.took(operations.project_checkpoints(visit.connection, thread.id))
        for thread in threads
    ]


def open_items(visit: Visit, place: Place | None, wanted: SessionFilter, latest: Session) -> Json:
    """What `brief` calls still open.

    Unless the filter says from when, the period is the month before the latest session, so that
    work which was put aside still says where it stood.
    """
    period = SessionFilter()
    period.CopyFrom(wanted)
    if not period.HasField("since"):
        end = min(latest.updated_at.ToMilliseconds(), now())
        if period.HasField("until"):
            end = min(end, period.until.ToMilliseconds())
        period.since.FromMilliseconds(max(end - _OPEN_WITHIN_MS, 0))
    brief = operations.project_brief(
        visit.connection, place, period, _SESSIONS_READ, visit.text("open")
    )
    sessions = []
    for episode in brief.episodes:
        if items := [item.text for item in standup.still_open(episode)]:
            sessions.append({"session": plain(episode.session), "texts": items})
    return {
        "sessions": sessions,
        "period": standup.period(brief),
        "read": len(brief.episodes),
        "next_cursor": visit.took(brief)["next_cursor"],
    }


def _named(visit: Visit) -> tuple[Place, Session]:
    if not visit.text("repo"):
        raise usage("The address names no project.", "Choose one under Projects.")
    # A dropped file could name any folder.
    opens_folders = not visit.is_dropped
    return operations.find_project(visit.connection, visit.wanted().repo, opens_folders)


def _brain(visit: Visit, place: Place) -> Json:
    """Its notices stay with it, since at the top they would seem to be about the whole page."""
    try:
        return plain(operations.project_brain(visit.connection, place))
    except (OSError, ThreadlineError) as fault:
        return {"fault": explain(fault).message}
