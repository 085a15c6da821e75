"""Continue: one document. Its list of sessions is one document too, so adding to that would mean rewriting it."""

from collections.abc import Sequence

from continuity_service.porting.conversation import Call
from continuity_service.porting.target import Draft, Json, Layout, Target, document
from threadline.v1.history_pb2 import Session
from threadline.v1.porting_pb2 import PlannedFile

ADVICE = "Continue's editor extensions list it only once `cn` has gone on with it."


def write(draft: Draft) -> Layout:
    history: list[Json] = []
    for turn in draft.turns:
        history += [_item("user", turn.prompt), *map(_call, turn.calls), _item("assistant", turn.answer)]
    session = {"sessionId": draft.id, "title": draft.title, "workspaceDirectory": draft.cwd, "history": history}
    return Layout(draft.id, [PlannedFile(path=f"sessions/{draft.id}.json", data=document(session))], advice=ADVICE)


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


TARGET = Target(write, shell=("Bash", "command"), note=ADVICE, beside_restored=beside_restored)
