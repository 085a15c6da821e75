import json
import shutil

from agents.base import Story, write


def text(words):
    return {"type": "text", "text": words}


class TaskStory(Story):
    """A task folder. Subclasses give `messages`, as (role, blocks) for one step."""

    def raw(self, role, *blocks, **fields):
        return self.step("raw", message={"role": role, "content": list(blocks), **fields})

    def remove(self):
        shutil.rmtree(self.path.parent)


class ClineTask(TaskStory):
    """With calls as tags in the text, and times and tokens only on the screen."""

    provider = "cline"
    lacks = "branch subagent"

    @property
    def path(self):
        return self.home / f".cline/data/tasks/{self.native_id}/api_conversation_history.json"

    def save(self):
        said, rows, context = [], [], []
        for step in self.steps:
            if step.kind == "inject":
                context.append(text(f"<environment_details>\n{step.text}\n</environment_details>"))
                continue
            for message in [step.message] if step.kind == "raw" else self.messages(step, said):
                said.append(message)
                if message["role"] == "user":
                    message["content"], context = message["content"] + context, []
                    rows.append(
                        {"ts": step.ms, "type": "say", "say": "api_req_started", "text": "{}"}
                    )
            if step.kind == "say":
                rows[-1]["text"] = json.dumps({"tokensIn": 10, "cacheReads": 200, "tokensOut": 7})
        write(self.path, said)
        write(self.path.with_name("ui_messages.json"), rows)
        item = {"id": self.native_id, "ts": self.steps[-1].ms, "cwdOnTaskInitialization": self.cwd}
        write(self.path.parents[2] / "state/taskHistory.json", [item])
        return self

    def messages(self, step, said):
        def message(role, *words):
            return {"role": role, "content": [*map(text, words)]}

        match step.kind:
            case "prompt" if not said:
                yield message("user", f"<task>\n{step.text}\n</task>")
            case "prompt":
                yield message(
                    "user",
                    "[attempt_completion] Result:",
                    f"Go on.\n<feedback>\n{step.text}\n</feedback>",
                )
            case "think":
                yield message("assistant", f"<thinking>{step.text}</thinking>")
            case "say":
                yield message(
                    "assistant",
                    f"<attempt_completion>\n<result>\n{step.text}\n</result>\n"
                    "</attempt_completion>",
                )
            case "shell":
                yield message(
                    "assistant",
                    f"<execute_command>\n<command>{step.command}</command>\n</execute_command>",
                )
                status = (
                    f"failed with exit code {step.exit_code}"
                    if step.exit_code
                    else "executed (exit code 0)"
                )
                yield message(
                    "user",
                    f"[execute_command for '{step.command}'] Result:",
                    f"Command {status}.\nOutput:\n{step.text}",
                )
            case "edit":
                diff = f"------- SEARCH\n{step.old}\n=======\n{step.new}\n+++++++ REPLACE"
                yield message(
                    "assistant",
                    f"<replace_in_file><path>{step.path}</path><diff>\n{diff}\n"
                    "</diff></replace_in_file>",
                )
                yield message("user", f"[replace_in_file for '{step.path}'] Result:\n{step.text}")
            case "compact":
                yield message(
                    "assistant", f"<summarize_task><context>{step.text}</context></summarize_task>"
                )
                yield message("user", f"This session is being continued from before.\n{step.text}")


class ClineSession(TaskStory):
    provider, variable, folder = "cline", "CLINE_DIR", ".cline"

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.metadata = {"git": {"branch": "main"}}
        if self.parent:
            self.native_id = f"{self.parent.native_id}__agent_1"

    @property
    def path(self):
        name = "agent_1" if self.parent else self.native_id
        return (
            self.home
            / f".cline/data/sessions/{(self.parent or self).native_id}/{name}.messages.json"
        )

    def save(self):
        said = []
        for step in self.steps:
            if step.kind == "compact":
                kept = [{"id": "summary", "role": "user", "content": [text(step.text)]}, said[-1]]
                compaction = {"source_message_count": len(said), "messages": kept}
                write(self.path.with_name(f"{self.native_id}.compaction.json"), compaction)
            said += [
                {"id": f"{step.id}-{n}", "ts": step.ms, **one}
                for n, one in enumerate(self.messages(step))
            ]
        agent = "subagent" if self.parent else "lead"
        write(
            self.path, {"version": 1, "agent": agent, "sessionId": self.native_id, "messages": said}
        )
        if not self.parent:
            manifest = {
                "cwd": self.cwd,
                "started_at": self.start.isoformat(),
                "metadata": self.metadata,
            }
            write(self.path.with_name(f"{self.native_id}.json"), manifest)
        return self

    def messages(self, step):
        def tool(name, arguments, result):
            yield {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": step.id, "name": name, "input": arguments}],
            }
            yield {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": step.id, "content": result}],
            }

        match step.kind:
            case "prompt":
                yield {
                    "role": "user",
                    "content": [text(f'<user_input mode="act">{step.text}</user_input>')],
                }
            case "inject":
                yield {"role": "user", "content": [text(f"<mode_notice>{step.text}</mode_notice>")]}
            case "think":
                yield {
                    "role": "assistant",
                    "content": [{"type": "thinking", "thinking": step.text}],
                }
            case "say":
                metrics = {"inputTokens": 210, "cacheReadTokens": 200, "outputTokens": 7}
                yield {"role": "assistant", "content": [text(step.text)], "metrics": metrics}
            case "shell":
                outcome = {
                    "query": step.command,
                    "result": step.text,
                    "success": not step.exit_code,
                }
                outcome |= (
                    {"error": f"Command exited with code {step.exit_code}"}
                    if step.exit_code
                    else {}
                )
                yield from tool("run_commands", {"commands": [step.command]}, [outcome])
            case "edit":
                outcome = json.dumps({"query": "edit", "result": step.text, "success": True})
                yield from tool(
                    "editor",
                    {"path": step.path, "old_text": step.old, "new_text": step.new},
                    outcome,
                )
            case "raw":
                yield step.message


WRITERS = [ClineTask, ClineSession]
