import json

from agents.base import TOKENS_A_REPLY, Story, json_lines, write, write_rows

SCHEMA = """
CREATE TABLE sessions (id PRIMARY KEY, source, model, model_config, parent_session_id, \
started_at, ended_at, end_reason,
    input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, cwd, git_branch, title, \
origin_json);
CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content, tool_call_id, \
tool_calls, tool_name,
    timestamp, reasoning, active DEFAULT 1, compacted DEFAULT 0, display_kind)"""


class HermesStory(Story):
    provider, variable, folder = "hermes", "HERMES_HOME", ".hermes"

    def rendered(self, step):
        match step.kind:
            case "prompt":
                return [{"role": "user", "content": step.text}]
            case "inject":
                return [{"role": "user", "content": f"[SYSTEM: {step.text}]"}]
            case "compact":
                return [
                    {
                        "role": "user",
                        "content": f"[CONTEXT COMPACTION] A summary follows:\n{step.text}",
                    }
                ]
            case "think":
                return [{"role": "assistant", "content": None, "reasoning": step.text}]
            case "say":
                return [{"role": "assistant", "content": step.text}]
            case "shell":
                name, given = "terminal", {"command": step.command}
                result = {"output": step.text, "exit_code": step.exit_code, "error": None}
            case _:
                name, given = (
                    "patch",
                    {"path": step.path, "old_string": step.old, "new_string": step.new},
                )
                diff = f"--- a\n+++ b\n@@ -1 +1 @@\n-{step.old}\n+{step.new}\n"
                result = {"success": True, "diff": diff, "files_modified": [step.path]}
        call = {
            "id": step.id,
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(given)},
        }
        answer = {"role": "tool", "tool_call_id": step.id, "content": json.dumps(result)}
        return [{"role": "assistant", "tool_calls": [call]}, answer]


class HermesTables(HermesStory):
    has_text_files = False

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.columns = {}
        if self.parent:
            parent = self.parent.native_id
            self.columns = {"parent_session_id": parent, "model_config": {"_delegate_from": parent}}

    @property
    def path(self):
        return self.home / ".hermes/state.db"

    def messages(self):
        return [
            row | {"timestamp": step.ms / 1000}
            for step in self.steps
            for row in self.rendered(step)
        ]

    def save(self, messages=None):
        replies = sum(step.kind == "say" for step in self.steps)
        session = {
            "id": self.native_id,
            "source": "cli",
            "model": "pomologist",
            "cwd": self.cwd,
            "git_branch": "main",
        }
        session |= {f"{name}_tokens": count * replies for name, count in TOKENS_A_REPLY.items()}
        session |= {"started_at": self.start.timestamp(), **self.columns}
        numbered = enumerate(messages or self.messages(), int(self.native_id[:8], 16) * 1000)
        rows = [row | {"id": number, "session_id": self.native_id} for number, row in numbered]
        write_rows(self.path, SCHEMA, sessions=[session], messages=rows)
        return self


class HermesLines(HermesStory):
    lacks, appends = "cwd branch tokens subagent", True

    @property
    def path(self):
        return self.home / f".hermes/sessions/{self.native_id}.jsonl"

    def save(self):
        lines = [
            line | {"timestamp": step.iso[:-1]}
            for step in self.steps
            for line in self.rendered(step)
        ]
        write(self.path, json_lines([{"role": "session_meta", "model": "pomologist"}, *lines]))
        return self


class HermesDocument(HermesStory):
    lacks = "cwd branch tokens subagent times"

    @property
    def path(self):
        return self.home / f".hermes/sessions/session_{self.native_id}.json"

    def save(self):
        times = {
            "session_start": f"{self.start:%Y-%m-%dT%H:%M:%S}",
            "last_updated": f"{self.now:%Y-%m-%dT%H:%M:%S}",
        }
        messages = [message for step in self.steps for message in self.rendered(step)]
        write(
            self.path,
            {"session_id": self.native_id, "model": "pomologist", **times, "messages": messages},
        )
        return self


WRITERS = [HermesTables, HermesLines, HermesDocument]
