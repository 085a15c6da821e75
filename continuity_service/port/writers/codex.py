"""Codex: one rollout. `response_item` lines are what the model is sent, and `event_msg` lines what
the screen shows.
"""

from collections.abc import Mapping
from datetime import datetime

from continuity_service.port.target import (
    Draft,
    FileNames,
    Json,
    Layout,
    Target,
    document,
    json_lines,
)
from threadline.v1.porting_pb2 import PlannedFile

ADVICE = "Codex's picker may list it only after its first resume."


def write(draft: Draft) -> Layout:
    lines: list[Json] = []

    def add(kind: str, **payload: object) -> None:
        lines.append({"timestamp": draft.stamp(), "type": kind, "payload": payload})

    def say(role: str, text: str) -> None:
        kind, shown = (
            ("input_text", "user_message") if role == "user" else ("output_text", "agent_message")
        )
        add("response_item", type="message", role=role, content=[{"type": kind, "text": text}])
        add("event_msg", type=shown, message=text)

    origin = {
        "originator": "threadline",
        "cli_version": "0.0.0",
        "source": "cli",
        "model_provider": provider(draft.facts),
    }
    git = {"git": {"branch": draft.branch}} if draft.branch else {}
    add("session_meta", id=draft.id, timestamp=draft.stamp(), cwd=draft.cwd, **origin, **git)
    for turn in draft.turns:
        say("user", turn.prompt)
        for call in turn.calls:
            if call.preface:
                say("assistant", call.preface)
            given = document(call.arguments).decode()
            add(
                "response_item",
                type="function_call",
                name=call.name,
                arguments=given,
                call_id=call.id,
            )
            add("response_item", type="function_call_output", call_id=call.id, output=call.output)
        say("assistant", turn.answer)
    return Layout(
        draft.id,
        [PlannedFile(path=path(draft.now, draft.id), data=json_lines(lines))],
        advice=ADVICE,
    )


def provider(facts: Mapping[str, str], original: object = None) -> str:
    """What the header must name for Codex's terminal to take input.

    A copy keeps its original's while Codex has it.
    """
    if (
        isinstance(original, str)
        and original in facts.get("known_providers", original).splitlines()
    ):
        return original
    return facts.get("provider") or "openai"


def path(now: datetime, session: str) -> str:
    return f"sessions/{now:%Y/%m/%d}/rollout-{now:%Y-%m-%dT%H-%M-%S}-{session}.jsonl"


TARGET = Target(
    write,
    shell=("exec_command", "cmd"),
    budget="150k",
    proven="0.177.3",
    note=ADVICE,
    file_names=FileNames(
        imported=lambda name: f"sessions/{name}",
        # Its forks count their way into the plain bytes.
        reads_uncompressed=True,
        borrowed_mark="/rollout-",
    ),
)
