from agents.base import write_rows
from agents.opencode import OpenCodeStory

SCHEMA = """
CREATE TABLE session (id PRIMARY KEY, parent_id, directory, title, revert, time_created, \
time_updated, task_type,
    title_source, time_deleted);
CREATE TABLE message (id PRIMARY KEY, session_id, time_created, time_updated, data, sequence);
CREATE TABLE part (id PRIMARY KEY, message_id, session_id, time_created, time_updated, data, \
sequence);
CREATE TABLE tool_usage (tool_call_id, session_id, exit_code, PRIMARY KEY (session_id, \
tool_call_id));
CREATE TABLE model_usage (id PRIMARY KEY, session_id, model_id, started_at, input_tokens, \
output_tokens,
    cache_read_input_tokens)"""


class ZCodeTables(OpenCodeStory):
    has_text_files = False
    provider, variable, folder = "zcode", "ZCODE_SESSION_DB_PATH", ".zcode/cli/db/db.sqlite"
    lacks = ""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.columns = {
            "task_type": "subagent_child" if self.parent else "interactive",
            "title_source": "default",
        }

    @property
    def path(self):
        return self.home / self.folder

    def tool(self, step):
        if step.kind == "shell":
            name, given, metadata = "Bash", {"command": step.command}, {}
        else:
            name, given = (
                "Edit",
                {"file_path": step.path, "old_string": step.old, "new_string": step.new},
            )
            hunk = {"oldStart": 5, "oldLines": 1, "newStart": 5, "newLines": 1}
            patch = [hunk | {"lines": [f"-{step.old}", f"+{step.new}"]}]
            metadata = {
                "display": {"kind": "file_diff", "filePath": step.path, "structuredPatch": patch}
            }
        state = {"status": "completed", "input": given, "output": step.text, "metadata": metadata}
        return {"type": "tool", "callID": step.id, "tool": name, "state": state}

    def rendered(self, step):
        kinds = {"prompt": "user_prompt", "inject": "system_reminder", "compact": "compact_summary"}
        if step.kind not in kinds:
            return super().rendered(step)
        semantics = {
            "origin": "real_user" if step.kind == "prompt" else "agent_runtime",
            "kind": kinds[step.kind],
        }
        info = {
            "role": "user",
            "semantics": semantics,
            "contextSnapshot": {"envInfo": {"gitBranch": "main"}},
        }
        return [(info, [{"type": "text", "text": step.text}])]

    def save(self):
        tables, own = self.rows(), {"session_id": self.native_id}
        tables["session"][0] |= self.columns
        for sequence, row in enumerate([*tables["message"], *tables["part"]]):
            row["sequence"] = sequence
        spent = own | {
            "model_id": "glm",
            "input_tokens": 210,
            "cache_read_input_tokens": 200,
            "output_tokens": 7,
        }
        requests = [
            spent | {"id": step.id, "started_at": step.ms}
            for step in self.steps
            if step.kind == "say"
        ]
        runs = [
            own | {"tool_call_id": s.id, "exit_code": s.exit_code}
            for s in self.steps
            if s.kind == "shell"
        ]
        write_rows(self.path, SCHEMA, **tables, model_usage=requests, tool_usage=runs)
        return self


WRITERS = [ZCodeTables]
