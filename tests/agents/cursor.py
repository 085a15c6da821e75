import json
import re
from hashlib import md5, sha256

from agents.base import LOGIN_TOKEN, Story, json_lines, write, write_rows
from agents.protobuf import encoded

USER = ".config/Cursor/User"
EDITOR_SCHEMA = (
    "CREATE TABLE ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);"
    "CREATE TABLE cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)"
)
HEADERS_SCHEMA = (
    "CREATE TABLE composerHeaders (composerId TEXT PRIMARY KEY, workspaceId, lastUpdatedAt,"
    " isSubagent, value)"
)


def write_editor(path, values=None, items=None, headers=None):
    items = {"cursorAuth/accessToken": LOGIN_TOKEN, **(items or {})}
    tables = {"ItemTable": items, "cursorDiskKV": values or {}}
    rows = {
        table: [{"key": key, "value": value} for key, value in pairs.items()]
        for table, pairs in tables.items()
    }
    write_rows(
        path,
        f"{EDITOR_SCHEMA};{HEADERS_SCHEMA if headers else ''}",
        **rows,
        composerHeaders=headers or [],
    )


def tool_bubble(call_id, name, params, result, **more):
    tool = {"toolCallId": call_id, "name": name, "status": "completed", "rawArgs": "", **more}
    return {
        "type": 2,
        "toolFormerData": tool | {"params": json.dumps(params), "result": json.dumps(result)},
    }


def call_of(step):
    if step.kind == "shell":
        return "Shell", {"command": step.command}
    return "StrReplace", {"path": step.path, "old_string": step.old, "new_string": step.new}


def as_sent(step):
    return (
        f"<user_query>\n{step.text}\n</user_query>"
        if step.kind == "prompt"
        else f"<rules>{step.text}</rules>"
    )


class CursorComposer(Story):
    has_text_files = False
    provider = "cursor"
    lacks = "inject tokens"  # Its tokens have no figure for the cache.

    @property
    def path(self):
        return self.home / USER / "globalStorage/state.vscdb"

    def save(self):
        values = {}
        for step in self.steps:
            values[f"bubbleId:{self.native_id}:{step.id}"] = self.bubble(step, values) | {
                "createdAt": step.iso
            }
        values[f"composerData:{self.native_id}"] = {
            "name": "",
            "createdAt": int(self.start.timestamp() * 1000),
            "lastUpdatedAt": self.steps[-1].ms,
            "modelConfig": {"modelName": "default"},
            "workspaceIdentifier": {"uri": {"fsPath": self.cwd}},
            "trackedGitRepos": [{"repoPath": self.cwd, "branches": [{"branchName": "main"}]}],
            "fullConversationHeadersOnly": [{"bubbleId": step.id} for step in self.steps],
            "subagentInfo": self.parent and {"parentComposerId": self.parent.native_id},
        }
        write_editor(self.path, values)
        return self

    def bubble(self, step, values):
        if step.kind == "shell":
            result = {"output": step.text} | (
                {"exitCode": step.exit_code} if step.exit_code else {}
            )
            outcome = {"status": "error" if step.exit_code else "success"}
            return tool_bubble(
                step.id,
                "run_terminal_command_v2",
                {"command": step.command},
                result,
                additionalData=outcome,
            )
        if step.kind == "edit":
            before, after = (
                f"composer.content.{sha256(text.encode()).hexdigest()}"
                for text in (step.old, step.new)
            )
            values |= {before: step.old, after: step.new}
            result = {"beforeContentId": before, "afterContentId": after}
            return tool_bubble(
                step.id, "edit_file_v2", {"relativeWorkspacePath": step.path}, result
            )
        return {
            "prompt": {"type": 1, "text": step.text},
            "think": {"type": 2, "thinking": {"text": step.text}},
            "say": {"type": 2, "text": step.text},
            "compact": {"type": 2, "conversationSummary": json.dumps({"summary": step.text})},
        }[step.kind]


class CursorCli(Story):
    provider, variable, folder = "cursor", "CURSOR_CONFIG_DIR", ".cursor"
    lacks = "branch times tokens subagent"
    name = "New Agent"

    @property
    def path(self):
        return (
            self.home
            / ".cursor/chats"
            / md5(self.cwd.encode()).hexdigest()
            / self.native_id
            / "store.db"
        )

    def save(self):
        blobs, live, archives = {}, [], []

        def stored(data):
            blobs[sha256(data).hexdigest()] = data
            return sha256(data).digest()

        for step in self.steps:
            if step.kind == "compact":
                archives, live = [*archives, stored(encoded({1: live}))], []
            live += [stored(json.dumps(message).encode()) for message in self.messages(step)]
        root = stored(encoded({1: live, 13: archives})).hex()
        meta = {"agentId": self.native_id, "name": self.name, "latestRootBlobId": root}
        known = self.__dict__.setdefault("saved", set())
        write_rows(
            self.path,
            "CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT);"
            " CREATE TABLE blobs (id TEXT PRIMARY KEY, data BLOB)",
            meta=[{"key": "0", "value": json.dumps(meta).encode().hex()}],
            blobs=[{"id": name, "data": data} for name, data in blobs.items() if name not in known],
        )
        known.update(blobs)
        write(self.path.with_name("meta.json"), {"cwd": self.cwd})
        return self

    def messages(self, step):
        if step.kind in ("prompt", "inject"):
            return [{"role": "user", "content": as_sent(step)}]
        if step.kind == "compact":
            return [
                {
                    "role": "user",
                    "content": step.text,
                    "providerOptions": {"cursor": {"isSummary": True}},
                }
            ]
        if step.kind in ("think", "say"):
            kind = "text" if step.kind == "say" else "reasoning"
            return [{"role": "assistant", "content": [{"type": kind, "text": step.text}]}]
        name, arguments = call_of(step)
        call = {"toolCallId": step.id, "toolName": name}
        result = (
            f"Exit code: {step.exit_code}\n\n{step.text}" if step.kind == "shell" else step.text
        )
        return [
            {"role": "assistant", "content": [{"type": "tool-call", **call, "args": arguments}]},
            {"role": "tool", "content": [{"type": "tool-result", **call, "result": result}]},
        ]


class CursorTranscript(Story):
    provider = "cursor"
    lacks = "branch times tokens thinking results compaction"
    appends = True

    @property
    def transcripts(self):
        return (
            self.home
            / ".cursor/projects"
            / re.sub(r"\W+", "-", self.cwd).strip("-")
            / "agent-transcripts"
        )

    @property
    def path(self):
        folder = (
            self.parent.path.parent / "subagents"
            if self.parent
            else self.transcripts / self.native_id
        )
        return folder / f"{self.native_id}.jsonl"

    def save(self):
        write(self.path, json_lines(map(self.line, self.steps)))
        return self

    def line(self, step):
        if step.kind in ("prompt", "inject"):
            text = (
                f"<timestamp>Monday, Mar 2, 2026, 2:30 PM (UTC+5:30)</timestamp>\n{as_sent(step)}"
            )
            return {"role": "user", "message": {"content": [{"type": "text", "text": text}]}}
        if step.kind == "say":
            return {
                "role": "assistant",
                "message": {"content": [{"type": "text", "text": f"{step.text}\n\n[REDACTED]"}]},
            }
        name, arguments = call_of(step)
        return {
            "role": "assistant",
            "message": {"content": [{"type": "tool_use", "name": name, "input": arguments}]},
        }


class CursorTextTranscript(CursorTranscript):
    lacks = "branch times tokens results compaction subagent inject"
    appends = False

    @property
    def path(self):
        return self.transcripts / f"{self.native_id}.txt"

    def save(self):
        write(self.path, "".join(map(self.line, self.steps)))
        return self

    def line(self, step):
        if step.kind == "prompt":
            return f"user:\n{as_sent(step)}\n\nassistant:\n"
        if step.kind in ("say", "think"):
            return f"{'[Thinking] ' * (step.kind == 'think')}{step.text}\n\n"
        name, arguments = call_of(step)
        listed = "".join(f"  {key}: {value}\n" for key, value in arguments.items())
        return f"[Tool call] {name}\n{listed}\n[Tool result] {name}\n\n"


WRITERS = [CursorComposer, CursorCli, CursorTranscript, CursorTextTranscript]
