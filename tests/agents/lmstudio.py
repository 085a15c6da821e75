import json

from agents.base import Story, write


def block(ms, *parts, **more):
    parts = [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]
    return {"type": "contentBlock", "stepIdentifier": f"{ms}-0.5", "content": parts, **more}


class LmStudioChat(Story):
    provider = "lmstudio"
    lacks = "cwd branch tokens compaction subagent"  # Its tokens have no figure for the cache.

    @property
    def path(self):
        return self.home / ".lmstudio/conversations/garden" / f"{self.native_id}.conversation.json"

    def save(self):
        turns, system = [], ""
        for step in self.steps:
            if step.kind == "inject":
                system = step.text
            elif step.kind == "prompt":
                turns += [
                    {"role": "user", "content": [{"type": "text", "text": step.text}]},
                    {"role": "assistant", "steps": []},
                ]
            else:
                turns[-1]["steps"] += self.blocks(step)
        messages = [{"currentlySelected": 0, "versions": [turn]} for turn in turns]
        write(
            self.path,
            {
                "name": None,
                "createdAt": self.steps[0].ms,
                "systemPrompt": system,
                "messages": messages,
            },
        )
        return self

    def blocks(self, step):
        if step.kind in ("say", "think"):
            style = {"type": "thinking"} if step.kind == "think" else None
            marker = {"type": "text", "text": "<|eot|>", "isStructural": True}
            return [block(step.ms, step.text[:5], step.text[5:], marker, style=style)]
        if step.kind == "shell":
            name, arguments, text = (
                "run_command",
                {"command": step.command},
                f"{step.text}Exit code: {step.exit_code}",
            )
        else:
            name, arguments, text = (
                "edit_file",
                {"path": step.path, "oldText": step.old, "newText": step.new},
                step.text,
            )
        result = {
            "type": "toolCallResult",
            "callId": 7,
            "content": json.dumps([{"type": "text", "text": text}]),
        }
        return [
            block(
                step.ms,
                {"type": "toolCallRequest", "callId": 7, "name": name, "parameters": arguments},
            ),
            block(step.ms + 1, result, roleOverride="tool"),
        ]


WRITERS = [LmStudioChat]
