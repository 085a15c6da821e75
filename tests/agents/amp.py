from agents.base import Story, write


class AmpThread(Story):
    provider, variable, folder = "amp", "AMP_DATA_DIR", ".local/share/amp"
    lacks = "subagent"

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.native_id = f"T-{self.native_id}"

    @property
    def path(self):
        return self.home / self.folder / "threads" / f"{self.native_id}.json"

    def save(self):
        messages = [message for step in self.steps for message in self.messages(step)]
        tree = {"uri": f"file://{self.cwd}", "repository": {"ref": "refs/heads/main"}}
        numbered = [message | {"messageId": number} for number, message in enumerate(messages)]
        about = {
            "id": self.native_id,
            "created": self.steps[0].ms,
            "env": {"initial": {"trees": [tree]}},
        }
        write(self.path, about | {"messages": numbered})
        return self

    def messages(self, step):
        text = [{"type": "text", "text": step.text}]
        if step.kind == "shell":
            call = {"name": "Bash", "input": {"cmd": step.command}}
            result = {"output": step.text, "exitCode": step.exit_code}
        elif step.kind == "edit":
            call = {
                "name": "edit_file",
                "input": {"path": step.path, "old_str": step.old, "new_str": step.new},
            }
            result = {"diff": step.text}
        else:
            usage = {
                "timestamp": step.iso,
                "inputTokens": 10,
                "cacheReadInputTokens": 200,
                "outputTokens": 7,
            }
            summary = {"type": "summary", "summary": {"type": "message", "summary": step.text}}
            message = {
                "prompt": {"role": "user", "meta": {"sentAt": step.ms}, "content": text},
                "inject": {"role": "info", "content": text},
                "think": {
                    "role": "assistant",
                    "content": [{"type": "thinking", "thinking": step.text}],
                },
                "say": {"role": "assistant", "content": text, "usage": usage},
                "compact": {"role": "info", "content": [summary]},
            }
            return [message[step.kind]]
        run = {
            "type": "tool_result",
            "toolUseID": step.id,
            "run": {"status": "done", "result": result},
        }
        return [
            {"role": "assistant", "content": [{"type": "tool_use", "id": step.id, **call}]},
            {"role": "user", "content": [run]},
        ]


WRITERS = [AmpThread]
