"""The archive as a whole: projects, activity, statistics and sources."""

from collections import defaultdict
from datetime import date

from gateway_cli.operations import health
from gateway_cli.operations.filters import session_filter
from gateway_cli.operations.live_events import feed_page, feed_request
from gateway_cli.operations.projects import (
    project_brain,
    project_brief,
    project_checkpoints,
    project_threads,
)
from gateway_cli.operations.sessions import list_sessions, repo_timeline
from gateway_cli.operations.sources import list_sources
from gateway_cli.operations.statistics import tool_use, total_usage
from gateway_cli.replies.plain_json import plain
from gateway_cli.viewer import charts
from gateway_cli.viewer.page import Json, Visit
from gateway_cli.viewer.views.search import choices
from threadline.errors import ThreadlineError, explain, usage
from threadline.system.clock import now
from threadline.v1 import continuity_pb2
from threadline.v1 import search_pb2 as pb

_DAYS = 2000
_OPEN_WITHIN_MS = 30 * 86_400_000
_THREADS, _FEED = 10, 30
_SPEAKERS = ("human", "agent")
_SPOKEN = ("user", "assistant", "tool_call")


def figures(visit: Visit, wanted: pb.SessionFilter, measure: str = "tokens") -> Json:
    stats = visit.took(total_usage(visit.connection, wanted, _DAYS))
    by_agent = {}
    for agent in stats["agents"]:
        narrowed = pb.SessionFilter()
        narrowed.CopyFrom(wanted)
        narrowed.providers[:] = [agent["name"]]
        by_agent[agent["name"]] = plain(total_usage(visit.connection, narrowed, _DAYS))["days"]
    return {
        "stats": stats,
        "columns": charts.columns(by_agent, measure),
        "heatmap": charts.heatmap(stats["days"], date.today()),
        "tools": plain(tool_use(visit.connection, wanted=wanted, limit=12))["tools"],
    }


def stats(visit: Visit) -> Json:
    return {**figures(visit, visit.wanted()), **choices(visit)}


def projects(visit: Visit) -> Json:
    workers = defaultdict(list)
    found = total_usage(visit.connection, limit=_DAYS)
    for agent in found.agents:
        for repo in total_usage(visit.connection, session_filter([agent.name]), _DAYS).repos:
            workers[repo.name].append(agent.name)
    return {"stats": plain(found), "workers": workers}


def project(visit: Visit) -> Json:
    if not visit.text("repo"):
        raise usage("The address names no project.", "Choose one under Projects.")
    wanted = visit.wanted()
    timeline = repo_timeline(visit.connection, wanted, 25, visit.text("cursor"))
    if not timeline.sessions:
        raise ThreadlineError(
            "not_found", f"No session has worked in {timeline.repo}.", "Choose one under Projects."
        )
    place = continuity_pb2.Place(repo=timeline.repo, remote=timeline.sessions[0].remote)
    threads = visit.took(project_threads(visit.connection, place, _THREADS))["threads"]
    for thread in threads:
        thread |= visit.took(project_checkpoints(visit.connection, thread["id"]))
    lately = project_brief(visit.connection, place, now() - _OPEN_WITHIN_MS, limit=6)
    episodes = visit.took(lately)["episodes"]
    brain = None
    # A dropped file could name any folder.
    if not visit.is_dropped:
        try:
            brain = visit.took(project_brain(visit.connection, place))
        except (OSError, ThreadlineError) as fault:
            brain = {"fault": explain(fault).message}
    return {
        **figures(visit, wanted, "prompts"),
        "timeline": visit.took(timeline),
        "threads": threads,
        "open": [one for one in episodes if one["open_items"] or one["unresolved_errors"]],
        "brain": brain,
    }


def activity(visit: Visit) -> Json:
    connection = visit.connection
    wanted = visit.wanted()
    days = plain(total_usage(connection, wanted, _DAYS))["days"]
    live = visit.took(feed_page(connection, feed_request(wanted)))
    # What was archived last may be old, so the feed opens with the ends of the latest sessions.
    for session in list_sessions(connection, wanted, limit=3).sessions:
        request = feed_request(
            session=session.id, kinds=_SPOKEN, origins=_SPEAKERS, last=_FEED // 3, limit=_FEED // 3
        )
        live["items"] += plain(feed_page(visit.connection, request))["items"]
    live["items"].sort(key=lambda one: one["event"]["at"] or "")
    return {"heatmap": charts.heatmap(days, date.today()), "feed": live}


def feed(visit: Visit) -> Json:
    request = feed_request(
        visit.wanted(),
        kinds=_SPOKEN,
        origins=_SPEAKERS,
        cursor=visit.text("cursor"),
        last=_FEED,
        limit=_FEED,
    )
    return {"feed": visit.took(feed_page(visit.connection, request))}


def sources(visit: Visit) -> Json:
    if visit.is_post and not visit.is_dropped:
        visit.connection.refresh(patience=5)
    found = visit.took(list_sources(visit.connection).found)["sources"]
    return {
        "sources": found,
        "findings": [] if visit.is_dropped else health.examine(visit.connection.data),
    }
