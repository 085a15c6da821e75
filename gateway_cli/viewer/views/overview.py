"""The archive as a whole: projects, activity, statistics and sources."""

from collections import defaultdict
from datetime import date

from gateway_cli.brain.brains import Brain
from gateway_cli.operations import health
from gateway_cli.terminal.output import plain
from gateway_cli.viewer import charts
from gateway_cli.viewer.page import Json, Visit
from gateway_cli.viewer.views.search import choices
from threadline.errors import ThreadlineError, explain, usage
from threadline.system import time_zone
from threadline.system.clock import now, timestamp
from threadline.v1 import continuity_pb2, history_pb2
from threadline.v1 import search_pb2 as pb

_DAYS = 2000
_OPEN_WITHIN_MS = 30 * 86_400_000
_THREADS, _FEED = 10, 30
_SPEAKERS = (history_pb2.ORIGIN_HUMAN, history_pb2.ORIGIN_AGENT)
_SPOKEN = (history_pb2.KIND_USER, history_pb2.KIND_ASSISTANT, history_pb2.KIND_TOOL_CALL)


def figures(visit: Visit, wanted: pb.SessionFilter, measure: str = "tokens") -> Json:
    search = visit.connection.search()
    stats, by_agent = (
        visit.took(
            search.Stats(pb.StatsRequest(filter=wanted, limit=_DAYS, time_zone=time_zone.local()))
        ),
        {},
    )
    for agent in stats["agents"]:
        request = pb.StatsRequest(filter=wanted, limit=_DAYS, time_zone=time_zone.local())
        request.filter.providers[:] = [agent["name"]]
        by_agent[agent["name"]] = plain(search.Stats(request))["days"]
    return {
        "stats": stats,
        "columns": charts.columns(by_agent, measure),
        "heatmap": charts.heatmap(stats["days"], date.today()),
        "tools": plain(
            search.Tools(pb.ToolsRequest(filter=wanted, limit=12, time_zone=time_zone.local()))
        )["tools"],
    }


def stats(visit: Visit) -> Json:
    return {**figures(visit, visit.wanted()), **choices(visit)}


def projects(visit: Visit) -> Json:
    search, workers = visit.connection.search(), defaultdict(list)
    found = search.Stats(pb.StatsRequest(limit=_DAYS))
    for agent in found.agents:
        for repo in search.Stats(
            pb.StatsRequest(filter=pb.SessionFilter(providers=[agent.name]), limit=_DAYS)
        ).repos:
            workers[repo.name].append(agent.name)
    return {"stats": plain(found), "workers": workers}


def project(visit: Visit) -> Json:
    if not visit.text("repo"):
        raise usage("The address names no project.", "Choose one under Projects.")
    search, continuity, wanted = (
        visit.connection.search(),
        visit.connection.continuity(),
        visit.wanted(),
    )
    timeline = search.Timeline(
        pb.TimelineRequest(filter=wanted, limit=25, cursor=visit.text("cursor"))
    )
    if not timeline.sessions:
        raise ThreadlineError(
            "not_found", f"No session has worked in {timeline.repo}.", "Choose one under Projects."
        )
    place = continuity_pb2.Place(repo=timeline.repo, remote=timeline.sessions[0].remote)
    threads = visit.took(
        continuity.ListThreads(continuity_pb2.ListThreadsRequest(repo=place.repo, limit=_THREADS))
    )["threads"]
    for thread in threads:
        thread |= visit.took(
            continuity.ListCheckpoints(continuity_pb2.GetThreadRequest(thread=thread["id"]))
        )
    lately = continuity_pb2.BriefRequest(
        place=place, since=timestamp(now() - _OPEN_WITHIN_MS), limit=6
    )
    episodes, brain = visit.took(continuity.Brief(lately))["episodes"], None
    # A dropped file could name any folder.
    if not visit.is_dropped:
        try:
            request = continuity_pb2.EditBrainRequest(operation=continuity_pb2.OPERATION_SHOW)
            _, shown = Brain(visit.connection, place).edit(request)
            brain = visit.took(shown)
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
    search, wanted = visit.connection.search(), visit.wanted()
    days = plain(
        search.Stats(pb.StatsRequest(filter=wanted, limit=_DAYS, time_zone=time_zone.local()))
    )["days"]
    live = visit.took(search.Feed(pb.FeedRequest(filter=wanted)))
    # What was archived last may be old, so the feed opens with the ends of the latest sessions.
    for session in search.ListSessions(pb.ListSessionsRequest(filter=wanted, limit=3)).sessions:
        request = pb.FeedRequest(
            session=session.id, kinds=_SPOKEN, origins=_SPEAKERS, tail=_FEED // 3, limit=_FEED // 3
        )
        live["items"] += plain(search.Feed(request))["items"]
    live["items"].sort(key=lambda one: one["event"]["at"] or "")
    return {"heatmap": charts.heatmap(days, date.today()), "feed": live}


def feed(visit: Visit) -> Json:
    request = pb.FeedRequest(
        filter=visit.wanted(),
        kinds=_SPOKEN,
        origins=_SPEAKERS,
        cursor=visit.text("cursor"),
        tail=_FEED,
        limit=_FEED,
    )
    return {"feed": visit.took(visit.connection.search().Feed(request))}


def sources(visit: Visit) -> Json:
    if visit.is_post and not visit.is_dropped:
        visit.connection.refresh(patience=5)
    found = visit.took(visit.connection.search().ListSources(pb.ListSourcesRequest()))["sources"]
    return {
        "sources": found,
        "findings": [] if visit.is_dropped else health.examine(visit.connection.data),
    }
