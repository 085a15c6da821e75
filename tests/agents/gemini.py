from hashlib import sha256

from agents.base import Story, json_lines, write


def call_and_response(step, edit_tool):
    """A step as a function call, its response, and what the program showed of it."""
    if step.kind == "shell":
        call, shown = {"name": "run_shell_command", "args": {"command": step.command}}, step.text
        code = f"Exit Code: {step.exit_code}\n" * bool(step.exit_code)
        output = (
            f"<untrusted_context>\nOutput: {step.text}\n{code}Process Group PGID: 7\n"
            "</untrusted_context>"
        )
    else:
        call = {
            "name": edit_tool,
            "args": {"file_path": step.path, "old_string": step.old, "new_string": step.new},
        }
        shown = {
            "filePath": step.path,
            "fileDiff": f"--- a\n+++ b\n@@ -1,1 +1,1 @@\n-{step.old}\n+{step.new}\n",
        }
        output = step.text
    response = {
        "functionResponse": {"id": step.id, "name": call["name"], "response": {"output": output}}
    }
    return call | {"id": step.id}, response, shown


class GeminiLog(Story):
    provider, variable = "gemini", "GEMINI_CLI_HOME"
    lacks, appends = "branch", True
    reply_type, ending = "gemini", "jsonl"

    @property
    def project(self):
        return self.home / ".gemini/tmp/orchard"

    @property
    def path(self):
        if self.parent:
            return self.project / f"chats/{self.parent.native_id}/{self.native_id}.{self.ending}"
        return self.project / f"chats/session-2026-03-02T09-00-{self.native_id[:8]}.{self.ending}"

    def header(self):
        about = {"sessionId": self.native_id, "projectHash": sha256(self.cwd.encode()).hexdigest()}
        return about | {
            "startTime": self.start.isoformat(),
            "kind": "subagent" if self.parent else "main",
        }

    def lines(self, step):
        user = {"id": step.id, "timestamp": step.iso, "type": "user"}
        reply = user | {"type": self.reply_type, "model": "pomologist", "content": ""}
        wrapper = {
            "inject": "<session_context>{}</session_context>",
            "compact": "<state_snapshot>{}</state_snapshot>",
        }
        match step.kind:
            case "prompt" | "inject" | "compact":
                return [
                    user | {"content": [{"text": wrapper.get(step.kind, "{}").format(step.text)}]}
                ]
            case "think":
                return [reply | {"thoughts": [{"subject": "", "description": step.text}]}]
            case "say":
                reply["content"] = step.text
                return [
                    reply,
                    reply | {"tokens": {"input": 210, "cached": 200, "output": 4, "thoughts": 3}},
                ]
            case "raw":
                return [step.line]
        call, response, shown = call_and_response(step, "replace")
        done = call | {"status": "success", "result": [response], "resultDisplay": shown}
        again = user | {"id": f"{step.id}-result", "content": [response]}
        return [
            reply | {"toolCalls": [call | {"status": "scheduled"}]},
            reply | {"toolCalls": [done]},
            again,
        ]

    def encoded(self):
        return json_lines(
            [self.header(), *(line for step in self.steps for line in self.lines(step))]
        )

    def save(self):
        if self.has("cwd"):
            write(self.project / ".project_root", self.cwd)
        write(self.path, self.encoded())
        return self


class GeminiDocument(GeminiLog):
    lacks, appends, ending = "branch subagent", False, "json"

    def encoded(self):
        messages = {line["id"]: line for step in self.steps for line in self.lines(step)}
        return self.header() | {"messages": list(messages.values())}


WRITERS = [GeminiLog, GeminiDocument]
