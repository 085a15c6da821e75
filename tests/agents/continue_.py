import json

from agents.base import Story, write


class ContinueSession(Story):
    provider, variable, folder = "continue", "CONTINUE_GLOBAL_DIR", ".continue"
    lacks = "branch times inject subagent"

    @property
    def path(self):
        return self.home / ".continue/sessions" / f"{self.native_id}.json"

    def save(self):
        about = {
            "sessionId": self.native_id,
            "title": "Untitled Session",
            "workspaceDirectory": f"file://{self.cwd}",
        }
        write(
            self.path,
            about | {"history": [item for step in self.steps for item in self.items(step)]},
        )
        index = self.path.with_name("sessions.json")
        others = (
            [one for one in json.loads(index.read_text()) if one["sessionId"] != self.native_id]
            if index.exists()
            else []
        )
        write(index, [*others, about | {"dateCreated": str(int(self.start.timestamp() * 1000))}])
        return self

    def items(self, step):
        message = {
            "role": {"prompt": "user", "think": "thinking"}.get(step.kind, "assistant"),
            "content": step.text,
        }
        if step.kind == "say":
            message["usage"] = {
                "promptTokens": 210,
                "completionTokens": 7,
                "promptTokensDetails": {"cachedTokens": 200},
            }
        if step.kind not in ("shell", "edit"):
            return [
                {
                    "message": message,
                    "conversationSummary": step.text if step.kind == "compact" else None,
                }
            ]
        if step.kind == "shell":
            name, arguments, failed = "Bash", {"command": step.command}, step.exit_code
        else:
            name, arguments, failed = (
                "Edit",
                {"file_path": step.path, "old_string": step.old, "new_string": step.new},
                0,
            )
        text = (
            f"Error executing tool Bash: Error (exit code {failed}): {step.text}"
            if failed
            else step.text
        )
        call = {"id": step.id, "function": {"name": name, "arguments": json.dumps(arguments)}}
        state = {"toolCallId": step.id, "toolCall": call, "status": "errored" if failed else "done"}
        return [
            {
                "message": message | {"content": "", "toolCalls": [call]},
                "toolCallStates": [state | {"output": [{"content": text}]}],
            },
            {"message": {"role": "tool", "toolCallId": step.id, "content": text}},
        ]


WRITERS = [ContinueSession]
