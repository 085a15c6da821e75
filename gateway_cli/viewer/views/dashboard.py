"""What the `dashboard` file holds. Others may read it, so its parts obey the filter."""

from collections.abc import Iterator
from datetime import date

from gateway_cli.operations.projects import find_project, project_threads
from gateway_cli.operations.sessions import latest_sessions
from gateway_cli.operations.sources import list_sources
from gateway_cli.replies import labels
from gateway_cli.replies.plain_json import plain_list
from gateway_cli.viewer import charts
from gateway_cli.viewer.page import Json, Visit
from gateway_cli.viewer.views import numbers, projects
from threadline.v1.continuity_pb2 import Place, Thread
from threadline.v1.history_pb2 import Session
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
        threads = list(_threads(visit, place, wanted))
        left_open = projects.open_items(visit, place, wanted, latest.sessions[0])
    return {
        **figures,
        "heatmap": charts.heatmap(figures["stats"]["days"], _last_day(wanted)),
        "sessions": visit.took(latest)["sessions"],
        "threads": projects.with_checkpoints(visit, threads),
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


def _threads(visit: Visit, place: Place | None, wanted: SessionFilter) -> Iterator[Thread]:
    """The open threads of the period, each with only the sessions that the filter admits."""
    for thread in project_threads(visit.connection, place, projects.OPEN_STATES):
        if wanted.HasField("since") and thread.updated_at.seconds < wanted.since.seconds:
            continue
        if wanted.HasField("until") and thread.created_at.seconds >= wanted.until.seconds:
            continue
        sessions = [one for one in thread.sessions if _is_admitted(one, place, wanted)]
        if sessions or not (wanted.providers or wanted.host):
            thread.ClearField("sessions")
            thread.sessions.extend(sessions)
            yield thread


def _is_admitted(session: Session, place: Place | None, wanted: SessionFilter) -> bool:
    if wanted.providers and session.provider not in wanted.providers:
        return False
    if wanted.host and wanted.host not in (session.host, session.host_name):
        return False
    if place is None or session.repo == place.repo:
        return True
    return bool(place.remote) and session.remote == place.remote
