"""Hermes Agent: new rows for its database, which are OpenAI's chat messages.

It has no command that imports.
"""

from continuity_service.port.target import Draft, Json, Layout, Target, document
from threadline.v1.porting_pb2 import Importer


def write(draft: Draft) -> Layout:
    started = draft.tick()
    session = f"{started:%Y%m%d_%H%M%S}_{draft.id[:6]}"
    messages: list[Json] = []

    def add(role: str, content: str, **columns: str) -> None:
        at = draft.tick().timestamp()
        messages.append(
            {"session_id": session, "role": role, "content": content, "timestamp": at, **columns}
        )

    for turn in draft.turns:
        add("user", turn.prompt)
        for call in turn.calls:
            function = {"name": call.name, "arguments": document(call.arguments).decode()}
            calls = document([{"id": call.id, "type": "function", "function": function}]).decode()
            add("assistant", call.preface, tool_calls=calls, finish_reason="tool_calls")
            add("tool", call.output, tool_call_id=call.id, tool_name=call.name)
        add("assistant", turn.answer, finish_reason="stop")
    # It has no title, since no two may be alike. Hermes then lists it by its first prompt.
    about = {
        "id": session,
        "source": "cli",
        "started_at": started.timestamp(),
        "cwd": draft.cwd,
        "git_branch": draft.branch or None,
        "message_count": len(messages),
        "tool_call_count": sum(len(turn.calls) for turn in draft.turns),
    }
    profile = draft.facts.get("profile")
    importer = Importer(
        database=f"profiles/{profile}/state.db" if profile else "state.db",
        data=document({"sessions": [about], "messages": messages}),
        arguments=["sessions", "list"],
    )
    return Layout(session, importer=importer)


TARGET = Target(
    write,
    shell=("terminal", "command"),
    proven="0.19.0",
    note="New rows in its database, added in one transaction.",
)
