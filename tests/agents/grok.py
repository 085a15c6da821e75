import json
from urllib.parse import quote

from agents.base import Story, json_lines, write

CONTINUED = "This session is being continued from an earlier one.\n\nSummary:\n"


def text(words):
    return {"type": "text", "text": words}


def summary_row(words):
    return {
        "type": "user",
        "content": [text(CONTINUED + words)],
        "synthetic_reason": "compaction_meta",
    }


def tool_of(step):
    if step.kind == "shell":
        return "run_terminal_command", {"command": step.command}
    return "search_replace", {
        "file_path": step.path,
        "old_string": step.old,
        "new_string": step.new,
    }


class GrokSession(Story):
    provider, variable, folder = "grok", "GROK_HOME", ".grok"
    appends = True
    name = "updates.jsonl"

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.summary = {"session_kind": "subagent"} if self.parent else {}

    @property
    def path(self):
        return self.home / ".grok/sessions" / quote(self.cwd, safe="") / self.native_id / self.name

    def step(self, *arguments, **fields):
        return super().step(*arguments, author=self.native_id, **fields)

    def update(self, kind, **fields):
        return self.step("update", update=(kind, fields))

    def subagent(self, task):
        child = super().subagent(task)
        self.update("subagent_spawned", child_session_id=child.native_id)
        return child

    def save(self):
        about = {
            "info": {"id": self.native_id, "cwd": self.cwd},
            "session_summary": "",
            "head_branch": "main",
        }
        write(
            self.path.with_name("summary.json"),
            about | {"created_at": self.start.isoformat()} | self.summary,
        )
        write(self.path, json_lines(record for step in self.steps for record in self.records(step)))
        return self

    def records(self, step):
        meta = {"eventId": f"{step.author}-2", "agentTimestampMs": step.ms}
        for kind, fields in self.updates(step):
            params = {
                "sessionId": self.native_id,
                "update": {"sessionUpdate": kind, **fields},
                "_meta": meta,
            }
            yield {"timestamp": step.ms // 1000, "method": "session/update", "params": params}

    def updates(self, step):
        match step.kind:
            case "prompt":
                yield (
                    "user_message_chunk",
                    {"content": text(step.text), "_meta": {"modelId": "grok-pear"}},
                )
            case "inject":
                yield (
                    "user_message_chunk",
                    {"content": text(step.text), "_meta": {"hostTurn": True}},
                )
            case "think":
                yield "agent_thought_chunk", {"content": text(step.text)}
            case "say":
                yield from (
                    ("agent_message_chunk", {"content": text(part)})
                    for part in (step.text[:4], step.text[4:])
                )
                yield (
                    "turn_completed",
                    {"usage": {"inputTokens": 210, "cachedReadTokens": 200, "outputTokens": 7}},
                )
            case "shell" | "edit":
                name, arguments = tool_of(step)
                yield "tool_call", {"toolCallId": step.id, "title": name, "rawInput": arguments}
                yield "tool_call_update", {"toolCallId": step.id, "title": "Working on it"}
                if step.kind == "shell":
                    done = {
                        "content": [{"content": text(step.text)}],
                        "rawOutput": {"exit_code": step.exit_code},
                    }
                else:
                    done = {
                        "content": [
                            {
                                "type": "diff",
                                "path": step.path,
                                "oldText": step.old,
                                "newText": step.new,
                            }
                        ]
                    }
                yield "tool_call_update", {"toolCallId": step.id, "status": "completed", **done}
            case "compact":
                name = f"compaction_checkpoints/{step.id}.json"
                write(self.path.parent / name, {"compacted_history": [summary_row(step.text)]})
                yield "compaction_checkpoint", {"checkpoint_file": name}
            case "update":
                yield step.update


class GrokChatSession(GrokSession):
    lacks = "times tokens subagent"
    name = "chat_history.jsonl"
    appends = False  # Its dates come from the file.

    def records(self, step):
        match step.kind:
            case "prompt":
                yield {
                    "type": "user",
                    "content": [text(f"<user_query>\n{step.text}\n</user_query>")],
                    "prompt_index": 0,
                }
            case "inject":
                yield {"type": "user", "content": [text(f"<user_info>{step.text}</user_info>")]}
            case "think":
                yield {
                    "type": "reasoning",
                    "summary": [{"type": "summary_text", "text": step.text}],
                }
            case "say":
                yield {"type": "assistant", "content": step.text, "model_id": "grok-pear"}
            case "shell" | "edit":
                name, arguments = tool_of(step)
                call = {"id": step.id, "name": name, "arguments": json.dumps(arguments)}
                yield {"type": "assistant", "content": "", "tool_calls": [call]}
                status = f"exit: {step.exit_code}\n" if step.kind == "shell" else ""
                yield {
                    "type": "tool_result",
                    "tool_call_id": step.id,
                    "content": status + step.text,
                }
            case "compact":
                yield summary_row(step.text)


WRITERS = [GrokSession, GrokChatSession]
