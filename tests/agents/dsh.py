import json

import zstandard

from agents.base import Story, json_lines, write


def text(words):
    return [{"type": "text", "text": words}]


class DshSession(Story):
    has_text_files = False
    provider, variable, folder = "dsh", "DSH_HOME", ".dsh"
    lacks = "branch"
    appends = True
    version, ending = 4, ".v4.jsonl.zstd"

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.header = (
            {"parentSession": self.parent.native_id, "origin": "subagent"} if self.parent else {}
        )

    @property
    def path(self):
        return self.home / f".dsh/sessions/--work-orchard--/{self.native_id}/session{self.ending}"

    def event(self, kind, data, **fields):
        return self.step("event", event=(kind, data, fields))

    def save(self):
        created = int(self.start.timestamp() * 1000)
        header = {
            "type": "session",
            "version": self.version,
            "id": self.native_id,
            "createdAt": created,
        }
        batches, seq = [[header | {"cwd": self.cwd} | self.header]], 0
        for step in self.steps:
            batches.append([])
            for kind, data, *fields in self.events(step):
                batches[-1].append(
                    {"type": kind, "seq": seq, "time": step.ms, "data": data} | dict(*fields)
                )
                seq += 1
        pack = zstandard.compress if self.ending.endswith("zstd") else bytes
        write(self.path, b"".join(pack(json_lines(batch)) for batch in batches))
        return self

    def events(self, step):
        def user(source):
            return {
                "role": "user",
                "id": step.id,
                "content": text(step.text),
                "source": {"kind": source},
            }

        def reply(*blocks, **more):
            message = {
                "role": "assistant",
                "id": step.id,
                "content": blocks,
                "source": {"model": "deep-pear"},
            }
            return "assistant/message", {"message": message, **more}

        def tool(name, arguments, output, **more):
            call = {"name": name, "arguments": json.dumps(arguments)}
            yield reply({"type": "tool-call", "id": step.id, **call})
            yield "tool/call", {"callId": step.id, **call}
            outcome = {"toolCallId": step.id, "content": text(output), "isError": False}
            message = (
                outcome if self.version >= 4 else {"content": [{"type": "tool-result", **outcome}]}
            )
            yield "tool/result", {"message": message | {"source": {"callId": step.id}}, **more}

        match step.kind:
            case "prompt":
                yield "agent/inbox/spliced", {"inserted": [user("user")]}
                yield "user/message", user("user")
                yield "session/title", {"title": step.text[:9], "source": {"kind": "fallback"}}
            case "inject":
                yield "user/message", user("agent-instructions")
            case "think":
                yield reply({"type": "reasoning", "text": step.text})
            case "say":
                yield reply(
                    *text(step.text),
                    usage={"inputTokens": 10, "cacheReadTokens": 200, "outputTokens": 7},
                )
            case "shell":
                marker = f"[exit code: {step.exit_code}]" * bool(step.exit_code)
                yield from tool("bash", {"command": step.command}, step.text + marker)
            case "edit":
                diff = {"path": step.path, "oldText": step.old, "newText": step.new}
                yield from tool("edit", {"file_path": step.path}, step.text, meta={"diffs": [diff]})
            case "compact":
                yield "compaction/summary", {"compactionId": step.id, "summary": text(step.text)}
                yield "user/message", user("compact-checkpoint"), {"surfaceOp": {"op": "replace"}}
            case "event":
                yield step.event


class DshFormat0Session(DshSession):
    has_text_files = True
    version, ending = 0, ".jsonl"


WRITERS = [DshSession, DshFormat0Session]
