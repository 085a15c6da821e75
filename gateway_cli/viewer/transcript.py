"""A page of events as the transcript shows them: each call with its result and its sub-agents."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from gateway_cli.operations.transcripts import list_subagents, read_partners
from gateway_cli.replies.plain_json import plain
from gateway_cli.services.connection import Connection
from threadline.v1.history_pb2 import KIND_TOOL_CALL, KIND_TOOL_RESULT, Event, Session

Json = dict[str, Any]
# A call that was never answered must not hold back the rest of a session.
_LONGEST_WAIT = 500


def subagents(connection: Connection, session: Session) -> dict[str, list[Json]]:
    """A session's sub-agents, by the call that started them, or else under the empty id."""
    found = defaultdict(list)
    for child in list_subagents(connection, session):
        found[child.parent_call_id].append(plain(child))
    return dict(found)


def unpaired(events: Iterable[Event]) -> list[Event]:
    """The calls whose result is not among these events, and the results whose call is not."""
    alone, waiting = [], dict[str, Event]()
    for event in events:
        call_id = event.tool.call_id
        if call_id and event.kind == KIND_TOOL_CALL:
            waiting[call_id] = event
        elif call_id and event.kind == KIND_TOOL_RESULT and waiting.pop(call_id, None) is None:
            alone.append(event)
    return [*alone, *waiting.values()]


def with_partners(
    connection: Connection, session: str, events: Sequence[Event], most_characters: int
) -> list[Event]:
    """The events, with the calls and results that the page's edges parted from them."""
    seqs = [event.seq for event in unpaired(events)]
    present = {event.seq for event in events}
    calls, results = [], []
    for partner in read_partners(connection, session, seqs, most_characters):
        if partner.seq in present:
            continue
        if partner.kind == KIND_TOOL_CALL:
            calls.append(partner)
        else:
            results.append(partner)
    return [*calls, *events, *results]


def settled(events: list[Event]) -> tuple[list[Event], list[Event]]:
    """Splits a page before its first call that the next page may answer."""
    waiting = {event.seq for event in unpaired(events) if event.kind == KIND_TOOL_CALL}
    for at in range(max(len(events) - _LONGEST_WAIT, 0), len(events)):
        if events[at].seq in waiting:
            return events[:at], events[at:]
    return events, []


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
