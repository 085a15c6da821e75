"""What the `dashboard` file holds. Others may read it, so every part of it obeys the filter."""

from datetime import date

from gateway_cli.operations.projects import find_project, project_threads
from gateway_cli.operations.sessions import latest_sessions
from gateway_cli.operations.sources import list_sources
from gateway_cli.replies import labels
from gateway_cli.replies.plain_json import plain_list
from gateway_cli.viewer import charts
from gateway_cli.viewer.page import Json, Visit
from gateway_cli.viewer.views import numbers, projects
from threadline.v1.continuity_pb2 import Thread
from threadline.v1.search_pb2 import SessionFilter

_SESSIONS = 50


def dashboard(visit: Visit, wanted: SessionFilter, raw: bool) -> Json:
    connection = visit.connection
    latest = latest_sessions(connection, wanted, _SESSIONS, raw)
    figures = numbers.figures(visit, wanted)
    threads: list[Thread] = []
    left_open = None
    if latest.sessions:
        place = None
        if wanted.HasField("repo"):
            place, _ = find_project(connection, wanted.repo, opens_folders=True)
        threads = project_threads(connection, place, projects.OPEN_STATES)
        left_open = projects.open_items(visit, place, wanted, latest.sessions[0])
    return {
        **figures,
        "heatmap": charts.heatmap(figures["stats"]["days"], _last_day(wanted)),
        "sessions": visit.took(latest)["sessions"],
        "threads": projects.with_checkpoints(visit, [one for one in threads if _fits(one, wanted)]),
        "open": left_open,
        "sources": plain_list(list_sources(connection, wanted.providers).found.sources),
        "repo": wanted.repo.path or wanted.repo.name,
        "conditions": _conditions(wanted),
    }


def _conditions(wanted: SessionFilter) -> list[str]:
    """The filter, in words."""
    named = {
        "project": labels.tilde(wanted.repo.path) if wanted.repo.path else wanted.repo.name,
        "agent": " or ".join(wanted.providers),
        "machine": wanted.host,
        "from": labels.when(wanted.since) if wanted.HasField("since") else "",
        "before": labels.when(wanted.until) if wanted.HasField("until") else "",
    }
    return [f"{name} {value}" for name, value in named.items() if value]


def _last_day(wanted: SessionFilter) -> date:
    if not wanted.HasField("until"):
        return date.today()
    last = date.fromtimestamp(max(wanted.until.seconds - 1, 0))
    return min(last, date.today())


def _fits(thread: Thread, wanted: SessionFilter) -> bool:
    """Whether it was open in the period, and has a session of the agent and the machine."""
    if wanted.HasField("since") and thread.updated_at.seconds < wanted.since.seconds:
        return False
    if wanted.HasField("until") and thread.created_at.seconds >= wanted.until.seconds:
        return False
    sessions = list(thread.sessions)
    if wanted.providers:
        sessions = [one for one in sessions if one.provider in wanted.providers]
    if wanted.host:
        sessions = [one for one in sessions if wanted.host in (one.host, one.host_name)]
    return bool(sessions) or not (wanted.providers or wanted.host)
