from hashlib import sha256

from agents.base import Story, json_lines, write, write_rows

STORAGE = ".config/Kiro/User/globalStorage/kiro.kiroagent"


def hashed(text):
    return sha256(text.encode()).hexdigest()[:32]


class KiroIde(Story):
    provider, variable, folder = "kiro", "KIRO_HOME", ".kiro"
    lacks = "branch tokens inject compaction"
    appends = True

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.native_id = f"sess_{self.native_id}"

    @property
    def path(self):
        if self.parent:
            return self.parent.path.parent / "sub-executions" / f"{self.native_id}.jsonl"
        return (
            self.home / ".kiro/sessions" / hashed(self.cwd)[:16] / self.native_id / "messages.jsonl"
        )

    def save(self):
        lines = [
            {"id": s.id, "timestamp": s.iso, "payload": one}
            for s in self.steps
            for one in self.payloads(s)
        ]
        write(self.path, json_lines(lines))
        if not self.parent:
            about = {
                "id": self.native_id,
                "title": "New Session",
                "workspacePaths": [self.cwd],
                "modelId": "auto",
            }
            write(self.path.with_name("session.json"), about)
        return self

    def payloads(self, step):
        if step.kind == "prompt":
            return [{"type": "user", "content": step.text}, {"type": "turn_start"}]
        if step.kind in ("think", "say"):
            operation = "Say" if step.kind == "say" else "Reasoning"
            return [{"type": "assistant", "operationType": operation, "content": step.text}]
        if step.kind == "shell":
            name, arguments, text = (
                "execute_bash",
                {"command": step.command},
                f"{step.text}\nExit Code: {step.exit_code}",
            )
        else:
            name, arguments, text = (
                "str_replace",
                {"path": step.path, "oldStr": step.old, "newStr": step.new},
                step.text,
            )
        return [
            {"type": "tool_call", "toolCallId": step.id, "toolName": name, "args": arguments},
            {"type": "tool_result", "toolCallId": step.id, "content": text, "success": True},
        ]


class KiroCli(Story):
    provider, variable, folder = "kiro", "KIRO_HOME", ".kiro"
    lacks = "branch tokens inject"
    appends = True

    @property
    def path(self):
        return self.home / ".kiro/sessions/cli" / f"{self.native_id}.jsonl"

    def save(self):
        lines = [
            {"version": "v1", "kind": kind, "data": data}
            for s in self.steps
            for kind, data in self.lines(s)
        ]
        write(self.path, json_lines(lines))
        about = {
            "cwd": self.cwd,
            "updated_at": self.steps[-1].iso,
            "parent_session_id": self.parent and self.parent.native_id,
            "session_created_reason": "subagent",
            "session_state": {"rts_model_state": {"model_info": None}},
        }
        write(self.path.with_suffix(".json"), about)
        return self

    def lines(self, step):
        def message(kind, data):
            return {"message_id": step.id, "content": [{"kind": kind, "data": data}]}

        if step.kind == "prompt":
            return [
                ("Prompt", message("text", step.text) | {"meta": {"timestamp": step.ms // 1000}})
            ]
        if step.kind == "compact":
            return [("Compaction", {"summary": step.text})]
        if step.kind == "think":
            return [("AssistantMessage", message("thinking", {"text": step.text}))]
        if step.kind == "say":
            return [
                ("AssistantMessage", message("text", part))
                for part in (step.text[:3], step.text[3:])
            ]
        if step.kind == "shell":
            call = {
                "name": "shell",
                "input": {"command": step.command, "__tool_use_purpose": "To see"},
            }
            output = {
                "kind": "json",
                "data": {"exit_status": f"exit status: {step.exit_code}", "stdout": step.text},
            }
        else:
            change = {
                "command": "strReplace",
                "path": step.path,
                "oldStr": step.old,
                "newStr": step.new,
            }
            call, output = {"name": "write", "input": change}, {"kind": "text", "data": step.text}
        return [
            ("AssistantMessage", message("toolUse", {"toolUseId": step.id, **call})),
            (
                "ToolResults",
                message(
                    "toolResult", {"toolUseId": step.id, "status": "success", "content": [output]}
                ),
            ),
        ]


class KiroDatabase(Story):
    has_text_files = False
    provider = "kiro"
    lacks = "branch tokens thinking compaction subagent"  # Compacting removes the turns before it.

    @property
    def path(self):
        return self.home / ".local/share/kiro-cli/data.sqlite3"

    def conversation(self):
        history, user = [], {}
        for step in self.steps:
            if step.kind == "inject":
                user["additional_context"] = step.text
            elif step.kind == "prompt":
                user |= {"timestamp": step.iso, "content": {"Prompt": {"prompt": step.text}}}
            else:
                reply, following = self.exchange(step)
                history.append(
                    {
                        "user": user,
                        "assistant": reply,
                        "request_metadata": {"stream_end_timestamp_ms": step.ms},
                    }
                )
                user = following
        return {"conversation_id": self.native_id, "history": history}

    def exchange(self, step):
        if step.kind == "say":
            return {"Response": {"message_id": step.id, "content": step.text}}, {}
        if step.kind == "shell":
            call = {"name": "execute_bash", "args": {"command": step.command}}
            output = {
                "Json": {"exit_status": str(step.exit_code), "stdout": "", "stderr": step.text}
            }
        else:
            change = {
                "command": "str_replace",
                "path": step.path,
                "old_str": step.old,
                "new_str": step.new,
            }
            call, output = {"name": "fs_write", "args": change}, {"Text": step.text}
        results = [{"tool_use_id": step.id, "status": "Success", "content": [output]}]
        reply = {
            "ToolUse": {
                "message_id": step.id,
                "content": "",
                "tool_uses": [{"id": step.id, **call}],
            }
        }
        return reply, {"content": {"ToolUseResults": {"tool_use_results": results}}}

    def save(self):
        row = {"key": self.cwd, "conversation_id": self.native_id, "value": self.conversation()}
        write_rows(
            self.path,
            "CREATE TABLE conversations_v2 (key, conversation_id, value, created_at, updated_at,"
            " PRIMARY KEY (key, conversation_id))",
            conversations_v2=[
                row | {"created_at": self.steps[0].ms, "updated_at": self.steps[-1].ms}
            ],
        )
        return self


class KiroWorkspace(Story):
    provider = "kiro"
    lacks = "branch tokens inject compaction"

    @property
    def path(self):
        return self.home / STORAGE / "workspace-sessions/L3dvcms_" / f"{self.native_id}.json"

    def save(self):
        if self.parent:
            return self
        history, executions = [], []
        for step in self.steps:
            if step.kind == "prompt":
                history.append(
                    {
                        "message": {
                            "role": "user",
                            "id": step.id,
                            "content": [{"type": "text", "text": step.text}],
                        }
                    }
                )
                history.append(
                    {"message": {"role": "assistant", "content": "On it."}, "executionId": step.id}
                )
                executions.append(
                    {
                        "executionId": step.id,
                        "startTime": step.ms,
                        "actions": [{"actionType": "model"}],
                    }
                )
            else:
                executions[-1]["actions"].append(self.action(step))
        for child in self.children:
            task, *work = child.steps
            executions[-1]["actions"] += [
                {
                    "actionId": task.id,
                    "actionType": "invokeSubAgent",
                    "input": {"prompt": task.text},
                },
                *(self.action(step) | {"subExecutionId": child.native_id} for step in work),
            ]
        folder = self.home / STORAGE / hashed(self.cwd) / hashed("executions")
        for execution in executions:
            write(folder / hashed(execution["executionId"]), execution)
        write(
            folder / "index",
            {"executions": [{"executionId": one["executionId"]} for one in executions]},
        )
        about = {
            "sessionId": self.native_id,
            "title": "New Session",
            "workspaceDirectory": self.cwd,
        }
        write(self.path, about | {"history": history})
        write(
            self.path.with_name("sessions.json"), [about | {"dateCreated": str(self.steps[0].ms)}]
        )
        return self

    def action(self, step):
        if step.kind == "shell":
            output = {"output": step.text, "exitCode": step.exit_code}
            action = {
                "actionType": "runCommand",
                "input": {"command": step.command},
                "output": output,
            }
        elif step.kind == "edit":
            change = {"file": step.path, "originalContent": step.old, "modifiedContent": step.new}
            action = {"actionType": "replace", "input": change}
        else:
            action = {
                "actionType": "say" if step.kind == "say" else "reasoning",
                "output": {"message": step.text},
            }
        return {"actionId": step.id, "actionState": "Success", "emittedAt": step.ms, **action}


class KiroChat(Story):
    has_text_files = False
    provider = "kiro"
    lacks = "cwd branch tokens thinking tools compaction subagent"

    @property
    def path(self):
        return self.home / STORAGE / hashed(self.cwd) / f"{self.native_id}.chat"

    def save(self):
        forms = {
            "inject": [
                ("human", "<identity>{}</identity>"),
                ("bot", "I will follow these instructions."),
            ],
            "prompt": [("human", "<kiro-ide-message>{}</kiro-ide-message>")],
            "say": [("bot", "{}")],
        }
        chat = [
            {"role": role, "content": form.format(s.text)}
            for s in self.steps
            for role, form in forms[s.kind]
        ]
        times = {"startTime": self.steps[0].ms, "endTime": self.steps[-1].ms}
        write(self.path, {"executionId": self.native_id, "chat": chat, "metadata": times})
        return self


WRITERS = [KiroIde, KiroCli, KiroDatabase, KiroWorkspace, KiroChat]
