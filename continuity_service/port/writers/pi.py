"""pi: one file, with a header and then entries chained by `parentId`."""

import re

from continuity_service.port.target import Draft, Json, Layout, Target, json_lines
from threadline.v1.porting_pb2 import PlannedFile

_NOTHING = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite"), 0)
# pi requires these of every reply.
# As another provider's, a reply is adapted to whichever API is in use.
_REPLY = {
    "role": "assistant",
    "api": "threadline",
    "provider": "threadline",
    "model": "",
    "usage": {**_NOTHING, "totalTokens": 0, "cost": {**_NOTHING, "total": 0}},
}


def write(draft: Draft) -> Layout:
    started = draft.stamp()
    entries: list[Json] = []

    def add(kind: str, **body: object) -> None:
        links = {
            "id": f"{len(entries) + 1:08x}",
            "parentId": entries[-1]["id"] if entries else None,
        }
        entries.append({"type": kind, **links, "timestamp": draft.stamp(), **body})

    def say(*content: Json, **message: object) -> None:
        add("message", message={**message, "content": content, "timestamp": draft.milliseconds()})

    for turn in draft.turns:
        say(_text(turn.prompt), role="user")
        for call in turn.calls:
            said = [_text(call.preface)] if call.preface else []
            asked = {
                "type": "toolCall",
                "id": call.id,
                "name": call.name,
                "arguments": call.arguments,
            }
            say(*said, asked, **_REPLY, stopReason="toolUse")
            say(
                _text(call.output),
                role="toolResult",
                toolCallId=call.id,
                toolName=call.name,
                isError=call.failed,
            )
        say(_text(turn.answer), **_REPLY, stopReason="stop")
    # Otherwise it warns that it cannot find the last reply's model, before it takes this same one.
    if draft.facts.get("provider") and draft.facts.get("model"):
        add("model_change", provider=draft.facts["provider"], modelId=draft.facts["model"])
    if draft.title:
        add("session_info", name=draft.title)
    header = {
        "type": "session",
        "version": 3,
        "id": draft.id,
        "timestamp": started,
        "cwd": draft.cwd,
    }
    folder = re.sub(r"[/\\:]", "-", re.sub(r"^[/\\]", "", draft.cwd))
    path = f"sessions/--{folder}--/{re.sub('[:.]', '-', started)}_{draft.id}.jsonl"
    return Layout(draft.id, [PlannedFile(path=path, data=json_lines([header, *entries]))])


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


TARGET = Target(write, shell=("bash", "command"), proven="0.73.1")
