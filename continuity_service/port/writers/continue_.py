"""Continue: one document. Its list of sessions is one document too, so adding to that would mean
rewriting it.
"""

import uuid
from collections.abc import Sequence

from continuity_service.port.conversation import Call
from continuity_service.port.target import Draft, Json, Layout, Target, document
from threadline.v1.history_pb2 import Session
from threadline.v1.porting_pb2 import PlannedFile

ADVICE = "Continue's history does not list it, only the fork that `cn` goes on in."


def write(draft: Draft) -> Layout:
    history: list[Json] = []
    for turn in draft.turns:
        # `cn` goes on in a fork, which does not name its original.
        # The archive tells what it copied by these ids.
        prompt = _item("user", turn.prompt, id=str(uuid.uuid4()))
        history += [prompt, *map(_call, turn.calls), _item("assistant", turn.answer)]
    session = {
        "sessionId": draft.id,
        "title": draft.title,
        "workspaceDirectory": draft.cwd,
        "history": history,
    }
    return Layout(
        draft.id,
        [PlannedFile(path=f"sessions/{draft.id}.json", data=document(session))],
        advice=ADVICE,
    )


def beside_restored(session: Session, _paths: Sequence[str]) -> Layout:
    return Layout(session.native_id, advice=ADVICE)


def _item(role: str, text: str, **more: object) -> Json:
    return {"message": {"role": role, "content": text, **more}, "contextItems": []}


def _call(call: Call) -> Json:
    function = {"name": call.name, "arguments": document(call.arguments).decode()}
    asked = {"id": call.id, "type": "function", "function": function}
    state = {
        "toolCallId": call.id,
        "toolCall": asked,
        "parsedArgs": call.arguments,
        "status": "errored" if call.failed else "done",
        "output": [{"name": call.name, "description": "", "content": call.output}],
    }
    return {**_item("assistant", call.preface, toolCalls=[asked]), "toolCallStates": [state]}


TARGET = Target(
    write, shell=("Bash", "command"), proven="1.5.47", note=ADVICE, beside_restored=beside_restored
)
