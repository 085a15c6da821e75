"""Gemini CLI: one chat file, in the folder that a marker file ties to the project."""

import re
import uuid
from collections.abc import Sequence
from hashlib import sha256

from continuity_service.port.conversation import Call
from continuity_service.port.target import Draft, FileNames, Json, Layout, Target, json_lines
from threadline.v1.history_pb2 import Session
from threadline.v1.porting_pb2 import PLACING_UNLESS_PRESENT, PlannedFile

_RETENTION = (
    "When it starts, Gemini deletes a session that was last used over 30 days ago, going by the"
    " dates inside it. "
    "Go on with one that old before you start Gemini in any other way, or raise"
    " `sessionRetention.maxAge`."
)
# On a resume it leaves out a prompt that begins so. It trims a byte order mark as it does a space.
_DROPPED = re.compile(r"[\s\ufeff]*(?:[/?]|<(?:session|hook)_context>)")


def write(draft: Draft) -> Layout:
    started, messages = draft.stamp(), []

    def add(kind: str, content: str | list[Json], **more: object) -> None:
        messages.append(
            {
                "id": str(uuid.uuid4()),
                "timestamp": draft.stamp(),
                "type": kind,
                "content": content,
                **more,
            }
        )

    for turn in draft.turns:
        add(
            "user",
            [{"text": f"Prompt: {turn.prompt}" if _DROPPED.match(turn.prompt) else turn.prompt}],
        )
        for call in turn.calls:
            add("gemini", call.preface, toolCalls=[_call(call, draft.stamp())])
        add("gemini", turn.answer)
    project = sha256(draft.cwd.encode()).hexdigest()
    dates = {"startTime": started, "lastUpdated": draft.stamp()}
    header: Json = {
        "sessionId": draft.id,
        "projectHash": project,
        **dates,
        "kind": "main",
        "summary": draft.title,
    }
    folder = draft.facts.get("project_folder") or f"project-{project[:12]}"
    path = f"tmp/{folder}/chats/session-{draft.now:%Y-%m-%dT%H-%M}-{draft.id[:8]}.jsonl"
    return Layout(
        draft.id,
        [PlannedFile(path=path, data=json_lines([header, *messages])), _marker(folder, draft.cwd)],
    )


def beside_restored(session: Session, paths: Sequence[str]) -> Layout:
    folder = paths[0].split("/")[1]
    # Earlier versions named the folder by a hash, and had no marker.
    is_marked = session.cwd and not re.fullmatch(r"[0-9a-f]{64}", folder)
    return Layout(
        session.native_id, [_marker(folder, session.cwd)] if is_marked else [], advice=_RETENTION
    )


def _call(call: Call, stamp: str) -> Json:
    named = {"id": call.id, "name": call.name}
    result = [
        {
            "functionResponse": {
                **named,
                "response": {"error" if call.failed else "output": call.output},
            }
        }
    ]
    shown = {
        "status": "error" if call.failed else "success",
        "timestamp": stamp,
        "resultDisplay": call.output,
    }
    return {**named, "args": call.arguments, "result": result, **shown}


def _marker(folder: str, cwd: str) -> PlannedFile:
    return PlannedFile(
        path=f"tmp/{folder}/.project_root", data=cwd.encode(), placing=PLACING_UNLESS_PRESENT
    )


TARGET = Target(
    write,
    file_names=FileNames(id_length=8),
    shell=("run_shell_command", "command"),
    proven="0.72.0",
    budget="200k",
    note='A prompt that starts with / or ? gets "Prompt: " in front, or Gemini would drop it.',
    beside_restored=beside_restored,
)
