"""The archive as a whole: its activity and its sources."""

from datetime import date

from gateway_cli.operations import health
from gateway_cli.operations.live_events import feed_page, feed_request
from gateway_cli.operations.sessions import list_sessions
from gateway_cli.operations.sources import list_sources
from gateway_cli.operations.statistics import total_usage
from gateway_cli.replies.plain_json import plain
from gateway_cli.viewer import charts
from gateway_cli.viewer.page import Json, Visit
from threadline.v1.ingest_pb2 import ScanResult

_DAYS = 2000
_FEED = 30
_SPEAKERS = ("human", "agent")
_SPOKEN = ("user", "assistant", "tool_call")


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
        visit.took(ScanResult(notices=visit.connection.refresh(patience=5)))
    found = visit.took(list_sources(visit.connection).found)["sources"]
    return {
        "sources": found,
        "only_reads": visit.connection.only_reads,
        "findings": [] if visit.is_dropped else health.examine(visit.connection.data),
    }
