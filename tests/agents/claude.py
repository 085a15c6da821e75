import copy
import json
import re

from agents.base import JsonLinesSession, new_id

USAGE = {
    "input_tokens": 10,
    "cache_read_input_tokens": 200,
    "cache_creation_input_tokens": 0,
    "output_tokens": 7,
}


class ClaudeSession(JsonLinesSession):
    provider = "claude"
    variable = "CLAUDE_CONFIG_DIR"
    folder = ".claude"

    def __init__(self, home, *arguments, **options):
        super().__init__(home, *arguments, **options)
        self.project = home / self.folder / "projects" / re.sub("[^A-Za-z0-9]", "-", self.cwd)
        self.path = self.project / f"{self.native_id}.jsonl"
        self.tip = None
        self.common = {
            "sessionId": self.native_id,
            "cwd": self.cwd,
            "gitBranch": "main",
            "isSidechain": False,
        }

    def add(self, kind, **fields):
        record = {
            "parentUuid": self.tip,
            "uuid": new_id(),
            "timestamp": self.tick(),
            **self.common,
            "type": kind,
        }
        self.records.append(record | fields)
        self.tip = self.records[-1]["uuid"]
        return self

    def note(self, kind, **fields):
        self.records.append({"type": kind, **fields})
        return self

    def prompt(self, content, **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def inject(self, text):
        return self.prompt(f"<system-reminder>{text}</system-reminder>", isMeta=True)

    def reply(self, block, message_id=None, usage=USAGE, model="claude-test", **fields):
        message = {
            "id": message_id or f"msg_{new_id()}",
            "role": "assistant",
            "model": model,
            "content": [block],
        }
        return self.add(
            "assistant", message=message | ({"usage": usage} if usage else {}), **fields
        )

    def think(self, text):
        return self.reply(
            {"type": "thinking", "thinking": text, "signature": "c2lnbmVk"}, usage=None
        )

    def say(self, text, **options):
        return self.reply({"type": "text", "text": text}, **options)

    def call(self, name, arguments):
        call_id = f"toolu_{new_id()}"
        self.reply(
            {"type": "tool_use", "id": call_id, "name": name, "input": arguments}, usage=None
        )
        return call_id

    def result(self, call_id, output, is_error=False, details=None, **fields):
        block = {
            "type": "tool_result",
            "tool_use_id": call_id,
            "content": output,
            "is_error": is_error,
        }
        return self.prompt([block], toolUseResult=details, **fields)

    def tool(self, name, arguments, output, **options):
        return self.result(self.call(name, arguments), output, **options)

    def shell(self, command, output, exit_code=0):
        output = f"Exit code {exit_code}\n{output}" if exit_code else output
        return self.tool("Bash", {"command": command}, output, is_error=bool(exit_code))

    def edit(self, path, old, new):
        path = f"{self.cwd}/{path}"
        hunk = {
            "oldStart": 1,
            "oldLines": 1,
            "newStart": 1,
            "newLines": 1,
            "lines": [f"-{old}", f"+{new}"],
        }
        arguments = {"file_path": path, "old_string": old, "new_string": new}
        return self.tool(
            "Edit", arguments, "Updated.", details={"filePath": path, "structuredPatch": [hunk]}
        )

    def compact(self, summary):
        details = {"trigger": "auto", "preTokens": 9000}
        self.add(
            "system",
            subtype="compact_boundary",
            parentUuid=None,
            logicalParentUuid=self.tip,
            compactMetadata=details,
        )
        return self.prompt(
            f"This session is being continued from before.\n\nSummary:\n{summary}",
            isCompactSummary=True,
        )

    def side_file(self, name, text):
        path = self.project / self.native_id / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
        return path

    def subagent(self, task, folder="subagents"):
        """`folder` is None for the layout of version 2.0."""
        child = ClaudeSession(self.home, self.cwd, self.now, native_id="a" + new_id()[:8])
        child.common |= {
            "sessionId": self.native_id,
            "isSidechain": True,
            "agentId": child.native_id,
        }
        within = self.project / self.native_id / folder if folder else self.project
        child.path = within / f"agent-{child.native_id}.jsonl"
        return child.prompt(task) if task else child

    def launch(self, run, script, task="w1"):
        """Starts a workflow run, as 2.1.358 records it."""
        details = {
            "status": "async_launched",
            "taskId": task,
            "workflowName": "survey",
            "runId": run,
        }
        self.side_file(f"workflows/scripts/survey-{run}.js", script)
        return self.tool(
            "Workflow",
            {"scriptPath": "survey.js"},
            "Workflow launched in background.",
            details=details,
        )

    def journal(self, run, **line):
        path = self.project / self.native_id / f"subagents/workflows/{run}/journal.jsonl"
        self.side_file(path, (path.read_text() if path.exists() else "") + json.dumps(line) + "\n")

    def workflow_agent(self, run, phase, label, task):
        framed = (
            "[Workflow harness — computed task] Not typed by the user."
            f" The computed task text follows:\n  {task}"
        )
        child = self.subagent(framed, f"subagents/workflows/{run}")
        self.journal(run, type="started", agentId=child.native_id, label=label, phase=phase)
        return child

    def fork(self, style="stamped"):
        """ "stamped" and "plain" keep the records' ids and times; "replayed" keeps only the
        messages' ids.
        """
        child = ClaudeSession(self.home, self.cwd, self.now)
        if style == "plain":
            child.note("queue-operation", operation="enqueue", timestamp=child.tick())
        for record in copy.deepcopy([record for record in self.records if "uuid" in record]):
            record["sessionId"] = child.native_id
            if style == "replayed":
                record |= {"uuid": new_id(), "parentUuid": child.tip, "timestamp": child.tick()}
            elif style == "stamped" and record["type"] == "assistant":
                record["requestSessionId"] = self.native_id
            child.records.append(record)
            child.tip = record["uuid"]
        return child


WRITERS = [ClaudeSession]
