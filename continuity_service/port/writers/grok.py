"""Grok: a folder with a summary, the log that the screen shows, and the history that the model is
sent.
"""

from collections.abc import Sequence
from urllib.parse import quote

from continuity_service.port.target import Draft, Json, Layout, Target, document, json_lines
from threadline.errors import ThreadlineError
from threadline.v1.history_pb2 import Session
from threadline.v1.porting_pb2 import PLACING_UNLESS_PRESENT, PlannedFile

_LONGEST_FOLDER = 255


def write(draft: Draft) -> Layout:
    started = draft.stamp()
    updates = _updates(draft)
    chat = _chat(draft)
    summary = {
        "info": {"id": draft.id, "cwd": draft.cwd},
        "session_summary": draft.title,
        "created_at": started,
        "updated_at": draft.stamp(),
        "num_messages": len(updates),
        "num_chat_messages": len(chat),
        # With a model that it does not know, Grok turns to xAI's, even when the person has set
        # another default.
        "current_model_id": draft.facts.get("model") or draft.facts.get("last_model", ""),
        "chat_format_version": 1,
        **({"head_branch": draft.branch} if draft.branch else {}),
    }
    files = {"updates.jsonl": json_lines(updates), "chat_history.jsonl": json_lines(chat)}
    files["summary.json"] = document(summary)
    folder = f"sessions/{_project(draft)}/{draft.id}"
    return Layout(
        draft.id, [PlannedFile(path=f"{folder}/{name}", data=data) for name, data in files.items()]
    )


def beside_restored(session: Session, paths: Sequence[str]) -> Layout:
    if len(quote(session.cwd, safe="")) <= _LONGEST_FOLDER:
        return Layout(session.native_id)
    marker = f"sessions/{paths[0].split('/')[1]}/.cwd"
    return Layout(
        session.native_id,
        [PlannedFile(path=marker, data=session.cwd.encode(), placing=PLACING_UNLESS_PRESENT)],
    )


def _project(draft: Draft) -> str:
    if len(encoded := quote(draft.cwd, safe="")) <= _LONGEST_FOLDER:
        return encoded
    # A longer path gets a name with a hash of Grok's own, and under any other name the resume
    # fails.
    if known := draft.facts.get("project_folder"):
        return known
    message = (
        f"Grok has no folder yet for the sessions of {draft.cwd}, and for so long a path only Grok"
        " can name one."
    )
    raise ThreadlineError(
        "not_found", message, "Send Grok one prompt in that folder, then run this again."
    )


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
            add(
                "tool_call_update",
                toolCallId=call.id,
                status="failed" if call.failed else "completed",
                content=shown,
            )
        add("agent_message_chunk", content=_text(turn.answer))
    return lines


def _chat(draft: Draft) -> list[Json]:
    rows: list[Json] = []
    for index, turn in enumerate(draft.turns):
        # A prompt that is a string, and not a list, is dropped without a word.
        rows.append({"type": "user", "content": [_text(turn.prompt)], "prompt_index": index})
        for call in turn.calls:
            asked = {
                "id": call.id,
                "name": call.name,
                "arguments": document(call.arguments).decode(),
            }
            rows.append({"type": "assistant", "content": call.preface, "tool_calls": [asked]})
            rows.append({"type": "tool_result", "tool_call_id": call.id, "content": call.output})
        rows.append({"type": "assistant", "content": turn.answer})
    return rows


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


TARGET = Target(
    write,
    shell=("run_terminal_command", "command"),
    proven="1.0.41",
    note=(
        "Grok does not tell the model the folder and system of a ported session, as it does"
        " for a new one."
    ),
    beside_restored=beside_restored,
)
