import json

from agents.base import write
from agents.cline import TaskStory, text


class RooTask(TaskStory):
    provider = "roo"
    lacks = "branch"

    @property
    def path(self):
        return (
            self.home
            / f".vscode-mock/global-storage/tasks/{self.native_id}/api_conversation_history.json"
        )

    def save(self):
        said, rows, context, asked = [], [], "", None
        for step in self.steps:
            if step.kind == "inject":
                context = step.text
                continue
            for message in self.messages(step, asked, context):
                said.append({"ts": step.ms, **message})
                if message.get("role") == "user" and not message.get("isSummary"):
                    rows.append(
                        {"ts": step.ms, "type": "say", "say": "api_req_started", "text": "{}"}
                    )
            context, asked = "", step.id if step.kind == "say" else None
            if asked:
                spent = {
                    "apiProtocol": "openai",
                    "tokensIn": 210,
                    "cacheReads": 200,
                    "tokensOut": 7,
                }
                rows[-1]["text"] = json.dumps(spent)
        write(self.path, said)
        write(self.path.with_name("ui_messages.json"), rows)
        item = {
            "ts": self.steps[-1].ms,
            "workspace": self.cwd,
            "parentTaskId": self.parent and self.parent.native_id,
        }
        write(self.path.with_name("history_item.json"), item)
        return self

    def messages(self, step, asked, context):
        def call(name, **arguments):
            return {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": step.id, "name": name, "input": arguments}],
            }

        def result(call_id, words):
            return {"type": "tool_result", "tool_use_id": call_id, "content": words}

        match step.kind:
            case "prompt":
                typed = f"<user_message>\n{step.text}\n</user_message>"
                details = (
                    f"{context}\n<model>roo-pear</model>\n"
                    f"# Current Workspace Directory ({self.cwd}) Files"
                )
                environment = [
                    text(f"<environment_details>\n{details}\n</environment_details>")
                ] * bool(context)
                yield {
                    "role": "user",
                    "content": [result(asked, typed) if asked else text(typed), *environment],
                }
            case "think":
                yield {"role": "assistant", "content": [{"type": "reasoning", "text": step.text}]}
            case "say":
                yield call("attempt_completion", result=step.text)
            case "shell":
                yield call("execute_command", command=step.command)
                output = (
                    f"Command executed in terminal. Exit code: {step.exit_code}\n"
                    f"Output:\n{step.text}"
                )
                yield {"role": "user", "content": [result(step.id, output)]}
            case "edit":
                diff = (
                    f"<<<<<<< SEARCH\n:start_line:1\n-------\n{step.old}\n=======\n{step.new}\n"
                    ">>>>>>> REPLACE"
                )
                yield call("apply_diff", path=step.path, diff=diff)
                yield {"role": "user", "content": [result(step.id, step.text)]}
            case "compact":
                yield {
                    "role": "user",
                    "content": f"## Conversation Summary\n{step.text}",
                    "isSummary": True,
                }
            case "raw":
                yield step.message


WRITERS = [RooTask]
