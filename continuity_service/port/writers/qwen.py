"""Qwen Code: one file, chained by `parentUuid`, with messages in the parts of Gemini's API."""

import uuid
from pathlib import PureWindowsPath

from continuity_service.port.target import Draft, Json, Layout, Target, dashed, json_lines
from threadline.v1.porting_pb2 import PlannedFile


def write(draft: Draft) -> Layout:
    records: list[Json] = []

    def add(kind: str, **body: object) -> None:
        links = {"uuid": str(uuid.uuid4()), "parentUuid": records[-1]["uuid"] if records else None}
        place = {
            "sessionId": draft.id,
            "cwd": draft.cwd,
            "gitBranch": draft.branch,
            "version": "0.0.0",
        }
        records.append({**links, **place, "timestamp": draft.stamp(), "type": kind, **body})

    for turn in draft.turns:
        add(
            "user",
            provenance="real_user",
            message={"role": "user", "parts": [{"text": turn.prompt}]},
        )
        for call in turn.calls:
            named = {"id": call.id, "name": call.name}
            said = [{"text": call.preface}] if call.preface else []
            asked = {"functionCall": {**named, "args": call.arguments}}
            add("assistant", message={"role": "model", "parts": [*said, asked]})
            answered = {
                "functionResponse": {
                    **named,
                    "response": {"error" if call.failed else "output": call.output},
                }
            }
            shown = {
                "callId": call.id,
                "status": "error" if call.failed else "success",
                "resultDisplay": call.output,
            }
            add("tool_result", message={"role": "user", "parts": [answered]}, toolCallResult=shown)
        add("assistant", message={"role": "model", "parts": [{"text": turn.answer}]})
    if draft.title:
        add(
            "system",
            subtype="custom_title",
            systemPayload={"customTitle": draft.title, "titleSource": "auto"},
        )
    path = f"projects/{_folder(draft.cwd)}/chats/{draft.id}.jsonl"
    return Layout(draft.id, [PlannedFile(path=path, data=json_lines(records))])


def _folder(cwd: str) -> str:
    return dashed(cwd.lower() if PureWindowsPath(cwd).drive else cwd)


TARGET = Target(write, shell=("run_shell_command", "command"), proven="0.24.4")
