"""OpenClaw: a transcript and an index in its older layout, which its own migration then moves into
the database.
"""

import uuid

from continuity_service.port.target import Draft, Json, Layout, Target, document, json_lines
from threadline import agents
from threadline.errors import ThreadlineError
from threadline.v1.porting_pb2 import Importer, PlannedFile

_COUNTS = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite"), 0)
_AUTHOR = {"api": "openai-completions", "provider": "threadline", "model": "imported"}
_NO_USAGE = {**_COUNTS, "totalTokens": 0, "cost": {**_COUNTS, "total": 0}}


def write(draft: Draft) -> Layout:
    if leftover := draft.facts.get("leftover"):
        message = (
            f"openclaw's importer would also move {leftover}, which belongs to another session."
        )
        fix = (
            "Migrate that with `openclaw doctor --fix` first, or use `threadline handoff"
            " --to openclaw`."
        )
        raise ThreadlineError("import_refused", message, fix)
    agent = draft.facts.get("agent", "main")
    key = f"agent:{agent}:explicit:{draft.id}"
    folder = f"agents/{agent}/sessions"
    started = draft.milliseconds()
    header = {
        "type": "session",
        "version": 3,
        "id": draft.id,
        "timestamp": draft.stamp(),
        "cwd": draft.cwd,
    }
    transcript = json_lines([header, *_entries(draft)])
    about = {"sessionId": draft.id, "sessionStartedAt": started, "updatedAt": draft.milliseconds()}
    index = {key: {**about, "sessionFile": f"{draft.id}.jsonl", "displayName": draft.title}}
    files = [
        PlannedFile(path=f"{folder}/{draft.id}.jsonl", data=transcript),
        PlannedFile(path=f"{folder}/sessions.json", data=document(index)),
    ]
    importer = Importer(
        arguments=[
            "doctor",
            "--session-sqlite",
            "import",
            "--session-sqlite-agent",
            agent,
            "--json",
        ]
    )
    return Layout(draft.id, files, importer, agents.resume_command("openclaw", key))


def _entries(draft: Draft) -> list[Json]:
    entries: list[Json] = []

    def add(role: str, content: list[Json], **more: object) -> None:
        links = {"id": str(uuid.uuid4()), "parentId": entries[-1]["id"] if entries else None}
        message = {"role": role, "content": content, "timestamp": draft.milliseconds(), **more}
        entries.append({"type": "message", **links, "timestamp": draft.stamp(), "message": message})

    for turn in draft.turns:
        add("user", _text(turn.prompt))
        for call in turn.calls:
            asked = {
                "type": "toolCall",
                "id": call.id,
                "name": call.name,
                "arguments": call.arguments,
            }
            add(
                "assistant",
                [*_text(call.preface), asked],
                **_AUTHOR,
                usage=_NO_USAGE,
                stopReason="toolUse",
            )
            add(
                "toolResult",
                _text(call.output),
                toolCallId=call.id,
                toolName=call.name,
                isError=call.failed,
            )
        add("assistant", _text(turn.answer), **_AUTHOR, usage=_NO_USAGE, stopReason="stop")
    return entries


def _text(text: str) -> list[Json]:
    return [{"type": "text", "text": text}] if text else []


TARGET = Target(
    write,
    shell=("exec", "command"),
    proven="2026.9.6",
    note="Through `openclaw doctor`, while its gateway is stopped.",
)
