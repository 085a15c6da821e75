"""Toy, which has no tool calls"""

from continuity_service.port.target import Draft, Layout, Target, json_lines
from threadline.v1.porting_pb2 import PlannedFile


def write(draft: Draft) -> Layout:
    lines: list[dict[str, str | None]] = []
    for turn in draft.turns:
        for kind, text in (("asked", turn.prompt), ("said", turn.as_text())):
            about = {"id": f"{draft.id}-{len(lines)}", "at": draft.stamp(), "cwd": draft.cwd}
            lines.append({"toy": kind, "text": text, "model": draft.facts.get("model"), **about})
    return Layout(draft.id, [PlannedFile(path=f"chats/{draft.id}.jsonl", data=json_lines(lines))])


TARGET = Target(write, has_calls=False)
