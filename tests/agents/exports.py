from agents.base import Story, write


class Exported(Story):
    def __init__(self, home, *arguments, **options):
        super().__init__(home, *arguments, **options)
        self.path = home / "Downloads" / self.provider / "conversations.json"

    def collect(self, machine, **options):
        return machine.json("import", self.path, **options)

    def save(self):
        write(self.path, self.document())
        return self


class ChatGptExport(Exported):
    provider = "chatgpt-export"
    lacks = "cwd branch tokens tools compaction subagent"

    def conversation(self):
        mapping, parent = {"root": {"parent": None, "message": None}}, "root"
        for step in self.steps:
            role, content = {
                "prompt": ("user", {"content_type": "text", "parts": [step.text]}),
                "inject": (
                    "user",
                    {"content_type": "user_editable_context", "user_instructions": step.text},
                ),
                "think": (
                    "assistant",
                    {"content_type": "thoughts", "thoughts": [{"content": step.text}]},
                ),
                "say": ("assistant", {"content_type": "text", "parts": [step.text]}),
            }[step.kind]
            message = {"author": {"role": role}, "create_time": step.ms / 1000, "content": content}
            mapping[step.id], parent = {"parent": parent, "message": message}, step.id
        return {
            "id": self.native_id,
            "title": None,
            "update_time": self.now.timestamp(),
            "current_node": parent,
            "mapping": mapping,
        }

    def document(self):
        return [self.conversation()]


class ClaudeExport(Exported):
    provider = "claude-export"
    lacks = "cwd branch tokens tools compaction subagent"

    def conversation(self):
        messages = []
        for step in self.steps:
            fields = {
                "prompt": {
                    "sender": "human",
                    "text": "never both",
                    "content": [{"type": "text", "text": step.text}],
                },
                "inject": {
                    "sender": "human",
                    "content": [],
                    "attachments": [{"extracted_content": step.text}],
                },
                "think": {
                    "sender": "assistant",
                    "content": [{"type": "thinking", "thinking": step.text}],
                },
                "say": {"sender": "assistant", "text": step.text},
            }[step.kind]
            if step.kind == "prompt" and messages and "attachments" in messages[-1]:
                fields["attachments"] = messages.pop()["attachments"]
            messages.append({"uuid": step.id, "created_at": step.iso, **fields})
        return {
            "uuid": self.native_id,
            "name": "",
            "updated_at": self.now.isoformat(),
            "chat_messages": messages,
        }

    def document(self):
        return [self.conversation()]


class ContinuumSnapshot(Exported):
    provider = "continuum-snapshot"
    lacks = "branch tokens thinking tools compaction subagent"

    @property
    def id(self):
        return f"{self.provider}:laptop/{self.native_id}"

    def document(self):
        roles = {"prompt": "user", "inject": "context", "say": "assistant"}
        events = [
            {"native_id": s.id, "role": roles[s.kind], "text": s.text, "created_at": s.iso}
            for s in self.steps
        ]
        session = {"native_id": self.native_id, "title": "", "project": self.cwd, "events": events}
        return {"schema_version": 1, "source_id": "laptop", "sessions": [session]}


class OpenSessionFile(Exported):
    provider = "opensession"
    lacks = "subagent"

    def document(self):
        messages = []

        def add(step, role, kind, block, **fields):
            origin = "human" if kind == "prompt" else "model" if role == "assistant" else "harness"
            messages.append(
                {
                    "role": role,
                    "kind": kind,
                    "origin": origin,
                    "timestamp": step.iso,
                    "content": [block],
                    **fields,
                }
            )

        for step in self.steps:
            text = {"type": "thinking" if step.kind == "think" else "text", "text": step.text}
            if step.kind in ("shell", "edit"):
                is_shell = step.kind == "shell"
                given = (
                    {"command": step.command}
                    if is_shell
                    else {"path": step.path, "oldText": step.old, "newText": step.new}
                )
                add(
                    step,
                    "assistant",
                    "reply",
                    {"type": "tool_use", "id": step.id, "name": step.kind, "input": given},
                )
                details = {"exit_code": step.exit_code} if is_shell else {}
                add(
                    step,
                    "tool",
                    "tool_result",
                    {
                        "type": "tool_result",
                        "tool_use_id": step.id,
                        "content": step.text,
                        "details": details,
                    },
                )
            elif step.kind in ("think", "say"):
                usage = {"input_tokens": 10, "cache_read_tokens": 200, "output_tokens": 7}
                add(
                    step,
                    "assistant",
                    "reply",
                    text,
                    **({"usage": usage} if step.kind == "say" else {}),
                )
            else:
                add(
                    step,
                    "user",
                    {"inject": "injected_context", "compact": "compaction_summary"}.get(
                        step.kind, "prompt"
                    ),
                    text,
                )
        return {
            "open_session": "0.3",
            "id": self.native_id,
            "cwd": self.cwd,
            "git": {"branch": "main"},
            "messages": messages,
        }


WRITERS = [ChatGptExport, ClaudeExport, ContinuumSnapshot, OpenSessionFile]
