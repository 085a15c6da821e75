"""Grok: a folder with a summary, the log that the screen shows, and the history that the model is sent."""

from hashlib import sha256
from urllib.parse import quote

from continuity_service.porting.target import Draft, Json, Layout, Target, document, json_lines
from threadline.v1.porting_pb2 import PLACING_UNLESS_PRESENT, PlannedFile

_LONGEST_FOLDER = 255


def write(draft: Draft) -> Layout:
    started, updates, chat = draft.stamp(), _updates(draft), _chat(draft)
    summary = {
        "info": {"id": draft.id, "cwd": draft.cwd},
        "session_summary": draft.title,
        "created_at": started,
        "updated_at": draft.stamp(),
        "num_messages": len(updates),
        "num_chat_messages": len(chat),
        # With a model that it does not know, Grok turns to xAI's, even when the person has set another default.
        "current_model_id": draft.facts.get("model") or draft.facts.get("last_model", ""),
        "chat_format_version": 1,
        **({"head_branch": draft.branch} if draft.branch else {}),
    }
    files = {"updates.jsonl": json_lines(updates), "chat_history.jsonl": json_lines(chat)}
    files["summary.json"] = document(summary)
    project, markers = quote(draft.cwd, safe=""), []
    if len(project) > _LONGEST_FOLDER:
        project = f"project-{sha256(draft.cwd.encode()).hexdigest()[:16]}"
        markers = [
            PlannedFile(path=f"sessions/{project}/.cwd", data=draft.cwd.encode(), placing=PLACING_UNLESS_PRESENT)
        ]
    planned = [PlannedFile(path=f"sessions/{project}/{draft.id}/{name}", data=data) for name, data in files.items()]
    return Layout(draft.id, [*planned, *markers])


def _updates(draft: Draft) -> list[Json]:
    lines: list[Json] = []

    def add(kind: str, **update: object) -> None:
        at = draft.milliseconds()
        meta = {"eventId": f"{draft.id}-{len(lines)}", "agentTimestampMs": at}
        params = {"sessionId": draft.id, "update": {"sessionUpdate": kind, **update}, "_meta": meta}
        lines.append({"timestamp": at // 1000, "method": "session/update", "params": params})

    for index, turn in enumerate(draft.turns):
        add("user_message_chunk", content=_text(turn.prompt), _meta={"promptIndex": index})
        for call in turn.calls:
            if call.preface:
                add("agent_message_chunk", content=_text(call.preface))
            add("tool_call", toolCallId=call.id, title=call.name, rawInput=call.arguments)
            shown = [{"type": "content", "content": _text(call.output)}]
            add("tool_call_update", toolCallId=call.id, status="failed" if call.failed else "completed", content=shown)
        add("agent_message_chunk", content=_text(turn.answer))
    return lines


def _chat(draft: Draft) -> list[Json]:
    rows: list[Json] = []
    for index, turn in enumerate(draft.turns):
        # A prompt that is a string, and not a list, is dropped without a word.
        rows.append({"type": "user", "content": [_text(turn.prompt)], "prompt_index": index})
        for call in turn.calls:
            asked = {"id": call.id, "name": call.name, "arguments": document(call.arguments).decode()}
            rows.append({"type": "assistant", "content": call.preface, "tool_calls": [asked]})
            rows.append({"type": "tool_result", "tool_call_id": call.id, "content": call.output})
        rows.append({"type": "assistant", "content": turn.answer})
    return rows


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


TARGET = Target(write, shell=("run_terminal_command", "command"))
