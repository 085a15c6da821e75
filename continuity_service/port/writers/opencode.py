"""OpenCode: a document in the shape of `opencode export`, for `opencode import`.

One part is both call and result.
"""

import secrets

from continuity_service.port.conversation import Call
from continuity_service.port.target import Draft, Json, Layout, Target, document
from threadline.v1.porting_pb2 import Importer

NO_MODEL = (
    "opencode's settings name no model, so choose one when you resume: add --model PROVIDER/MODEL."
)
_NO_USAGE = {
    "cost": 0,
    "tokens": {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}},
}


def write(draft: Draft) -> Layout:
    # It resumes with the last prompt's model, and fails when that is not one of the person's.
    provider, _, name = draft.facts.get("model", "threadline/imported").partition("/")
    model = {"providerID": provider, "modelID": name}
    started = draft.milliseconds()
    session = _id("ses", ~(started << 12))
    messages: list[Json] = []

    def add(at: int, info: Json, parts: list[Json]) -> str:
        message = _id("msg", at << 12)
        owners = {"sessionID": session, "messageID": message}
        parts = [
            {"id": _id("prt", (at << 12) + number), **owners, **part}
            for number, part in enumerate(parts, 1)
        ]
        messages.append(
            {
                "info": {"id": message, "sessionID": session, "agent": "build", **info},
                "parts": parts,
            }
        )
        return message

    def reply(prompt: str, text: str, call: Call | None = None) -> None:
        at = draft.milliseconds()
        info = {
            "role": "assistant",
            "parentID": prompt,
            "mode": "build",
            "finish": "tool-calls" if call else "stop",
        }
        place = {
            "path": {"cwd": draft.cwd, "root": draft.cwd},
            "time": {"created": at, "completed": at},
        }
        said = [{"type": "text", "text": text}] if text else []
        add(at, {**info, **place, **model, **_NO_USAGE}, [*said, _tool(call, at)] if call else said)

    for turn in draft.turns:
        at = draft.milliseconds()
        prompt = add(
            at,
            {"role": "user", "model": model, "time": {"created": at}},
            [{"type": "text", "text": turn.prompt}],
        )
        for call in turn.calls:
            reply(prompt, call.preface, call)
        reply(prompt, turn.answer)
    # The importer replaces the project with that of the folder it runs in.
    about = {
        "id": session,
        "slug": f"port-{draft.id[:8]}",
        "projectID": "global",
        "directory": draft.cwd,
    }
    about |= {"title": draft.title, "version": "0.0.0"}
    importer = Importer(
        arguments=["import", "{file}"],
        data=document(
            {
                "info": {**about, "time": {"created": started, "updated": draft.milliseconds()}},
                "messages": messages,
            }
        ),
        # It reports some failures only in words.
        id_pattern=f"Imported session: ({session})",
        undo=["session", "delete", session],
    )
    return Layout(session, importer=importer, advice="" if "model" in draft.facts else NO_MODEL)


def _tool(call: Call, at: int) -> Json:
    # As in its own sessions, a command that ran is completed whatever its exit code.
    if call.failed and call.exit_code is None:
        outcome: Json = {"status": "error", "error": call.output}
    else:
        metadata = (
            {"output": call.output, "exit": call.exit_code} if call.exit_code is not None else {}
        )
        outcome = {
            "status": "completed",
            "output": call.output,
            "title": call.name,
            "metadata": metadata,
        }
    state = {**outcome, "input": call.arguments, "time": {"start": at, "end": at}}
    return {"type": "tool", "callID": call.id, "tool": call.name, "state": state}


def _id(prefix: str, order: int) -> str:
    """A new id. Its ids sort by time, so those of later turns must come after ours."""
    return f"{prefix}_{order % (1 << 48):012x}{secrets.token_hex(7)}"


TARGET = Target(
    write,
    shell=("bash", "command"),
    proven="1.19.5",
    note="Through `opencode import`, with the model that it is set to.",
)
