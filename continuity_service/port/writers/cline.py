"""Cline: the messages and the manifest of its session store, which the CLI and the extension's
newer engine share.
"""

import uuid
from collections.abc import Sequence

from continuity_service.port.target import Draft, Json, Layout, Target, document
from threadline.v1.history_pb2 import Session
from threadline.v1.porting_pb2 import PlannedFile

_UNLISTED = (
    "The extension lists only the tasks in its state/taskHistory.json, which threadline does"
    " not rewrite. "
    "If this one is not listed, `threadline port` it to cline."
)
_SHELL, _COMMANDS = "run_commands", "commands"


def write(draft: Draft) -> Layout:
    session = f"{draft.milliseconds()}_{draft.id[:5]}"
    started = draft.stamp()
    messages: list[Json] = []

    def add(role: str, *content: Json) -> None:
        messages.append(
            {"id": str(uuid.uuid4()), "role": role, "content": content, "ts": draft.milliseconds()}
        )

    for turn in draft.turns:
        add("user", {"type": "text", "text": f'<user_input mode="act">{turn.prompt}</user_input>'})
        for call in turn.calls:
            given = call.arguments
            said = [{"type": "text", "text": call.preface}] if call.preface else []
            if call.name == _SHELL and isinstance(given.get(_COMMANDS), str):
                given = {**given, _COMMANDS: [given[_COMMANDS]]}
            add(
                "assistant",
                *said,
                {"type": "tool_use", "id": call.id, "name": call.name, "input": given},
            )
            outcome = {"name": call.name, "content": call.output, "is_error": call.failed}
            add("user", {"type": "tool_result", "tool_use_id": call.id, **outcome})
        add("assistant", {"type": "text", "text": turn.answer})
    ended = draft.stamp()
    stem = f"sessions/{session}/{session}"
    history = {
        "version": 1,
        "updated_at": ended,
        "agent": "lead",
        "sessionId": session,
        "messages": messages,
    }
    manifest = {
        **{"version": 1, "session_id": session, "source": "cli", "pid": 0, "interactive": True},
        **{"started_at": started, "ended_at": ended, "exit_code": 0, "status": "completed"},
        # It requires these two, but resumes with the provider and the model that it is set to.
        **{"provider": "threadline", "model": "imported"},
        **{"cwd": draft.cwd, "workspace_root": draft.cwd, "prompt": draft.turns[0].prompt},
        **{"enable_tools": True, "enable_spawn": True, "enable_teams": True},
        "metadata": {"title": draft.title, "git": {"branch": draft.branch}},
        "messages_path": f"{draft.facts.get('folder', '.')}/{stem}.messages.json",
    }
    files = {f"{stem}.messages.json": history, f"{stem}.json": manifest}
    return Layout(
        session, [PlannedFile(path=path, data=document(value)) for path, value in files.items()]
    )


def beside_restored(session: Session, paths: Sequence[str]) -> Layout:
    return Layout(session.native_id, advice=_UNLISTED if paths[0].startswith("tasks/") else "")


TARGET = Target(
    write,
    shell=(_SHELL, _COMMANDS),
    proven="3.0.76",
    note="For the CLI's session store, not the extension's older tasks.",
    beside_restored=beside_restored,
)
