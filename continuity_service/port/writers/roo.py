"""Roo Code: a task's folder, with what the model is sent, what the screen shows, and the entry for
its history view.
"""

from continuity_service.port.target import Draft, Json, Layout, Target, document
from threadline.v1.porting_pb2 import PlannedFile

ADVICE = (
    "Open it from Roo Code's history view, in the session's folder."
    " Reload the editor if it is not listed."
)


def write(draft: Draft) -> Layout:
    sent: list[Json] = []
    shown: list[Json] = []

    def send(role: str, *content: Json) -> None:
        sent.append({"role": role, "content": content, "ts": draft.milliseconds()})

    def show(kind: str, text: str) -> None:
        shown.append({"ts": draft.milliseconds(), "type": "say", "say": kind, "text": text})

    for turn in draft.turns:
        # It takes the first row for the task itself.
        show("user_feedback" if shown else "text", turn.prompt)
        send("user", {"type": "text", "text": f"<user_message>\n{turn.prompt}\n</user_message>"})
        for call in turn.calls:
            said = [{"type": "text", "text": call.preface}] if call.preface else []
            show("text", call.as_text())
            send(
                "assistant",
                *said,
                {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments},
            )
            send(
                "user",
                {
                    "type": "tool_result",
                    "tool_use_id": call.id,
                    "content": call.output,
                    "is_error": call.failed,
                },
            )
        show("text", turn.answer)
        send("assistant", {"type": "text", "text": turn.answer})
    item = {
        "id": draft.id,
        "number": 1,
        "ts": draft.milliseconds(),
        "task": draft.title or draft.turns[0].prompt,
    }
    item |= {"tokensIn": 0, "tokensOut": 0, "totalCost": 0, "workspace": draft.cwd}
    parts = {"api_conversation_history": sent, "ui_messages": shown, "history_item": item}
    files = [
        PlannedFile(path=f"tasks/{draft.id}/{name}.json", data=document(value))
        for name, value in parts.items()
    ]
    return Layout(draft.id, files, advice=ADVICE)


TARGET = Target(
    write,
    shell=("execute_command", "command"),
    note="For 3.49 and later. The live tests cannot run an editor.",
    beside_restored=lambda session, _: Layout(session.native_id, advice=ADVICE),
)
