"""Copilot CLI: a folder with the chained events and a description.

It names no model, so the person's own is used.
"""

import uuid

from continuity_service.port.target import Draft, Json, Layout, Target, document, json_lines
from threadline.v1.porting_pb2 import PlannedFile


def write(draft: Draft) -> Layout:
    events: list[Json] = []

    def add(kind: str, **data: object) -> None:
        links = {"id": str(uuid.uuid4()), "parentId": events[-1]["id"] if events else None}
        events.append({"type": kind, "data": data, "timestamp": draft.stamp(), **links})

    def say(text: str, *requests: Json) -> None:
        add("assistant.message", messageId=str(uuid.uuid4()), content=text, toolRequests=requests)

    started = draft.stamp()
    place = {"cwd": draft.cwd, **({"branch": draft.branch} if draft.branch else {})}
    origin = {"version": 1, "producer": "threadline", "copilotVersion": "0.0.0"}
    add("session.start", sessionId=draft.id, startTime=started, context=place, **origin)
    for turn in draft.turns:
        add("user.message", content=turn.prompt)
        for call in turn.calls:
            say(
                call.preface,
                {"toolCallId": call.id, "name": call.name, "arguments": call.arguments},
            )
            add(
                "tool.execution_start",
                toolCallId=call.id,
                toolName=call.name,
                arguments=call.arguments,
            )
            outcome = (
                {"error": {"message": call.output}}
                if call.failed
                else {"result": {"content": call.output}}
            )
            add("tool.execution_complete", toolCallId=call.id, success=not call.failed, **outcome)
        say(turn.answer)
    about = {
        "id": draft.id,
        **place,
        "name": draft.title,
        "created_at": started,
        "updated_at": draft.stamp(),
    }
    # A JSON string is a YAML string too.
    described = b"".join(
        b"%s: %s\n" % (name.encode(), document(value)) for name, value in about.items() if value
    )
    files = {"events.jsonl": json_lines(events), "workspace.yaml": described}
    planned = [
        PlannedFile(path=f"session-state/{draft.id}/{name}", data=data)
        for name, data in files.items()
    ]
    return Layout(draft.id, planned)


TARGET = Target(
    write,
    shell=("bash", "command"),
    proven="1.0.102",
    budget="80k",
    note="For the CLI, not for VS Code's chat.",
)
