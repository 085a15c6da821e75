"""Lays out each kind of reply for an agent, and says how much room it has.

A draft's long texts are still whole. `fitting.py` cuts them to the room.
"""

from typing import Any, NamedTuple

from gateway_cli.mcp.lean_json import lean, without
from gateway_cli.mcp.reply_size import MOST_BYTES, Excerpt, Part, Room
from gateway_cli.replies.labels import event_text, folder_name
from gateway_cli.replies.plain_json import Json, Reply, plain, to_json
from threadline.v1 import history_pb2 as history
from threadline.v1 import search_pb2

HITS, SESSIONS, EVENTS = 10, 20, 30
_SEARCH_BYTES, _LIST_BYTES, _SHOW_BYTES = 6000, 6000, 8000
# An event's share of the room: a tool's text, what was said, and the one that was asked for.
_TOOL, _SAID, _CENTRE = 1, 3, 30
# In bytes for a tool's text. A page that could go on anywhere shows fewer events, and more of each.
_NARROW, _WIDE = 60, 300
_SPOKEN = (history.KIND_USER, history.KIND_ASSISTANT, history.KIND_COMPACTION)


class Draft(NamedTuple):
    reply: Json
    room: Room = Room()
    least_width: int = 1
    """The page loses items before its texts get narrower than this."""


def of(reply: Reply, *dropped: str) -> Draft:
    """A reply that needs no layout of its own."""
    return Draft(lean(without(to_json(reply), *dropped)))


def hits(response: search_pb2.SearchResponse, limit: int) -> Draft:
    reply = lean(plain(response))
    repos = _repo_names([hit.repo for hit in response.hits])
    for shown, hit in zip(reply["hits"], response.hits, strict=True):
        for key in ("highlights", "also", "parent_id"):
            shown.pop(key, None)
        _drop_usual_origin(shown)
        if hit.repo:
            shown["repo"] = repos[hit.repo]
        _as_excerpts(shown, "title", "name")
        focus = hit.highlights[0].start if hit.highlights else 0
        shown["snippet"] = Excerpt(hit.snippet, weight=3, focus=focus)
        others = [one.seq for one in hit.also if not one.in_title and one.seq != hit.seq]
        if others:
            shown["also_seqs"] = others
    return Draft(reply, _room(_SEARCH_BYTES, limit, HITS), least_width=36)


def sessions(response: search_pb2.ListSessionsResponse, limit: int) -> Draft:
    reply = lean(plain(response))
    repos = _repo_names([one.repo for one in response.sessions])
    has_one_host = len({one.host for one in response.sessions}) == 1
    for shown in reply["sessions"]:
        if has_one_host:
            shown.pop("host_name", None)
        if "repo" in shown:
            shown["repo"] = repos[shown["repo"]]
        _as_excerpts(shown, "title", "name", weight=2)
        _as_excerpts(shown, "branch")
    return Draft(reply, _room(_LIST_BYTES, limit, SESSIONS), least_width=20)


def transcript(
    response: search_pb2.ReadResponse, limit: int, around: int | None, offset: int, is_span: bool
) -> Draft:
    """`is_span` says that the caller named these very events, so all should be on the page."""
    reply = lean(without(plain(response), "events"))
    session = response.session
    about = {"model": session.model, "event_count": session.event_count}
    if session.cwd != session.repo:
        about["cwd"] = session.cwd
    about["started_at"] = plain(session)["started_at"]
    reply["session"].update(lean(about))
    _as_excerpts(reply["session"], "title", "name", "branch", weight=_SAID)
    reply["events"] = _events(list(response.events), around, offset)
    return Draft(reply, _room(_SHOW_BYTES, limit, EVENTS), _NARROW if is_span else _WIDE)


def new_events(response: search_pb2.ObserveResponse, limit: int, **more: Any) -> Draft:
    reply = lean({**more, **without(plain(response), "events")})
    reply["events"] = _events(list(response.events), around=None, offset=0)
    return Draft(reply, _room(_SHOW_BYTES, limit, EVENTS), _NARROW)


def _events(events: list[history.Event], around: int | None, offset: int) -> list[Json]:
    laid_out = []
    minute = None
    for event in events:
        fields = plain(event)
        # `event_text` puts the rest of the event into its text, so that `offset` reaches all of it.
        shown = without(fields, "text", "model", "attachments", "reply_to", "truncated", "tool")
        if fields["tool"]:
            shown["tool"] = {key: fields["tool"][key] for key in ("name", "exit_code", "outcome")}
        shown = lean(shown)
        _drop_usual_origin(shown)
        if shown.get("at") == minute:
            shown.pop("at", None)
        else:
            minute = shown.get("at")
        if text := event_text(event):
            shown["text"] = Part(text, _weight(event, around), offset)
        laid_out.append(shown)
    return laid_out


def _weight(event: history.Event, around: int | None) -> int:
    if event.seq == around:
        return _CENTRE
    if event.kind in _SPOKEN and event.origin != history.ORIGIN_INJECTED:
        return _SAID
    return _TOOL


def _drop_usual_origin(shown: Json) -> None:
    """A user's turn always says who wrote it. Anything else is the agent's, unless it says so."""
    if shown.get("origin") == "agent" and shown.get("kind") != "user":
        del shown["origin"]


def _as_excerpts(shown: Json, *keys: str, weight: int = 1) -> None:
    for key in keys:
        if key in shown:
            shown[key] = Excerpt(shown[key], weight)


def _repo_names(paths: list[str]) -> dict[str, str]:
    """Each repository's folder name, which `repo` takes too, or its path where two share a name."""
    names = {path: folder_name(path) or path for path in paths}
    taken = list(names.values())
    return {path: name if taken.count(name) == 1 else path for path, name in names.items()}


def _room(usual_bytes: int, limit: int, usual_limit: int) -> Room:
    """A caller who asks for more items than usual gets as much more room."""
    return Room(min(usual_bytes * max(limit, usual_limit) // usual_limit, MOST_BYTES))
