"""A page of events as the transcript shows them: each call with its result and its sub-agents."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from gateway_cli.operations.transcripts import list_subagents
from gateway_cli.replies.plain_json import plain
from gateway_cli.services.connection import Connection
from threadline.v1.history_pb2 import Event, Session

Json = dict[str, Any]


def subagents(connection: Connection, session: Session) -> dict[str, list[Json]]:
    """A session's sub-agents, by the call that started them, or else under the empty id."""
    found = defaultdict(list)
    for child in list_subagents(connection, session):
        found[child.parent_call_id].append(plain(child))
    return dict(found)


def entries(events: Iterable[Event], children: dict[str, list[Json]]) -> list[Json]:
    shown, waiting = [], dict[str, Json]()
    for event in map(plain, events):
        call_id = event["tool"]["call_id"] if event["tool"] else ""
        if event["kind"] == "tool_result" and call_id in waiting:
            waiting.pop(call_id)["result"] = event
            continue
        shown.append(event)
        if event["kind"] == "tool_call":
            event["children"] = children.get(call_id, []) if call_id else []
            waiting[call_id] = event
    return shown
