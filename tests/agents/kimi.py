import json
from hashlib import md5

from agents.base import Story, json_lines, write


def text(words):
    return {"type": "text", "text": words}


class KimiStory(Story):
    provider = "kimi"
    lacks = "branch"

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.state = {}
        if self.parent:
            self.native_id = f"agent-0@{self.parent.native_id}"


class KimiCodeSession(KimiStory):
    variable, folder = "KIMI_CODE_HOME", ".kimi-code"
    appends = True

    @property
    def path(self):
        session, agent = (self.parent or self).native_id, "agent-0" if self.parent else "main"
        return (
            self.home
            / f".kimi-code/sessions/wd_orchard_0123456789ab/{session}/agents/{agent}/wire.jsonl"
        )

    def record(self, kind, **fields):
        return self.step("record", record=(kind, fields))

    def save(self):
        created = int(self.start.timestamp() * 1000)
        if not self.parent:
            state = {"version": 2, "cwd": self.cwd, "createdAt": created, "title": "New Session"}
            write(self.path.parents[2] / "state.json", state | self.state)
        records = [
            {"type": kind, "time": step.ms, **more}
            for step in self.steps
            for kind, more in self.records(step)
        ]
        write(
            self.path,
            json_lines(
                [{"type": "metadata", "protocol_version": "1.5", "created_at": created}, *records]
            ),
        )
        return self

    def records(self, step):
        def user(**origin):
            return "context.append_message", {
                "message": {"role": "user", "content": [text(step.text)], "origin": origin}
            }

        def event(kind, **fields):
            return "context.append_loop_event", {"event": {"type": kind, "uuid": step.id, **fields}}

        match step.kind:
            case "prompt":
                yield "turn.prompt", {"input": [text(step.text)]}
                yield (
                    user(kind="system_trigger", name="subagent")
                    if self.parent
                    else user(kind="user")
                )
            case "inject":
                yield user(kind="injection")
            case "think":
                yield event("content.part", part={"type": "think", "think": step.text})
            case "say":
                usage = {
                    "inputOther": 10,
                    "inputCacheRead": 200,
                    "inputCacheCreation": 0,
                    "output": 7,
                }
                yield "usage.record", {"usage": usage}
                yield event("content.part", part=text(step.text))
                yield event("step.end", usage=usage)
            case "shell":
                status = f"Command failed with exit code: {step.exit_code}." * bool(step.exit_code)
                yield event(
                    "tool.call", toolCallId=step.id, name="Bash", args={"command": step.command}
                )
                yield event(
                    "tool.result",
                    toolCallId=step.id,
                    result={"output": step.text + status, "isError": bool(status)},
                )
            case "edit":
                arguments = {"path": step.path, "old_string": step.old, "new_string": step.new}
                yield event("tool.call", toolCallId=step.id, name="Edit", args=arguments)
                yield event("tool.result", toolCallId=step.id, result={"output": [text(step.text)]})
            case "compact":
                yield "context.apply_compaction", {"summary": step.text}
            case "record":
                yield step.record


class KimiCliSession(KimiStory):
    variable, folder = "KIMI_SHARE_DIR", ".kimi"

    @property
    def path(self):
        session = (
            self.home
            / ".kimi/sessions"
            / md5(self.cwd.encode()).hexdigest()
            / (self.parent or self).native_id
        )
        return session / ("subagents/agent-0" if self.parent else "") / "context.jsonl"

    def rewind(self, kept):
        return self.step("rewind", kept=kept)

    def save(self):
        files, wire = [[]], [{"type": "metadata", "protocol_version": "1.10"}]
        for step in self.steps:
            if step.kind == "compact":
                notice = text("<system>Previous context has been compacted. It was:</system>")
                files.append(
                    [{"role": "user", "content": [notice, text(step.text)]}, *files[-1][-2:]]
                )
            elif step.kind == "rewind":
                files.append(files[-1][: step.kept])
            files[-1] += self.messages(step)
            wire += [
                {"timestamp": step.ms / 1000, "message": {"type": k, "payload": v}}
                for k, v in self.wire(step)
            ]
        for number, messages in enumerate(files, 1):
            path = (
                self.path
                if number == len(files)
                else self.path.with_name(f"context_{number}.jsonl")
            )
            write(path, json_lines([{"role": "_checkpoint", "id": 0}, *messages]))
        write(self.path.with_name("wire.jsonl"), json_lines(wire))
        write(self.home / ".kimi/kimi.json", {"work_dirs": [{"path": self.cwd, "kaos": "local"}]})
        return self

    def messages(self, step):
        def tool(name, arguments, status):
            call = {"id": step.id, "function": {"name": name, "arguments": json.dumps(arguments)}}
            yield {"role": "assistant", "content": [], "tool_calls": [call]}
            yield {
                "role": "tool",
                "tool_call_id": step.id,
                "content": [text(f"<system>{status}</system>"), text(step.text)],
            }

        match step.kind:
            case "prompt":
                yield {"role": "user", "content": step.text}
            case "inject":
                yield {"role": "user", "content": f"<system-reminder>{step.text}</system-reminder>"}
            case "think":
                yield {"role": "assistant", "content": [{"type": "think", "think": step.text}]}
            case "say":
                yield {
                    "role": "assistant",
                    "content": [{"type": "think", "think": ""}, text(step.text)],
                }
            case "shell":
                failure = f"ERROR: Command failed with exit code: {step.exit_code}."
                yield from tool(
                    "Shell",
                    {"command": step.command},
                    failure if step.exit_code else "Command executed successfully.",
                )
            case "edit":
                yield from tool(
                    "StrReplaceFile",
                    {"path": step.path, "edit": {"old": step.old, "new": step.new}},
                    "Done.",
                )

    def wire(self, step):
        if step.kind == "prompt":
            yield "TurnBegin", {"user_input": step.text}
        elif step.kind in ("think", "say", "shell", "edit"):
            usage = (
                {"input_other": 10, "input_cache_read": 200, "output": 7}
                if step.kind == "say"
                else None
            )
            yield "StepBegin", {"n": 1}
            yield "StatusUpdate", {"token_usage": usage}

    def remove(self):
        for path in self.path.parent.glob("*.jsonl"):
            path.unlink()


WRITERS = [KimiCodeSession, KimiCliSession]
