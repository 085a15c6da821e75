import copy
import json

from agents.base import JsonLinesSession, new_id

USAGE = {"input_tokens": 210, "cached_input_tokens": 200, "output_tokens": 7}


class CodexSession(JsonLinesSession):
    """Paginated, as today's Codex writes, or in the format before it."""

    provider = "codex"
    variable = "CODEX_HOME"
    folder = ".codex"

    def __init__(
        self, home, *arguments, paginated=True, header=None, first_ordinal=0, suffix="", **options
    ):
        super().__init__(home, *arguments, **options)
        self.paginated, self.ordinal, self.replies = paginated, first_ordinal, 0
        self.rollout = suffix or self.native_id
        name = (
            f"rollout-{self.now:%Y-%m-%dT%H-%M-%S}-{self.native_id}{'_' * bool(suffix)}"
            f"{suffix}.jsonl"
        )
        self.path = home / self.folder / f"sessions/{self.now:%Y/%m/%d}" / name
        meta = {
            "id": self.native_id,
            "timestamp": self.tick(),
            "cwd": self.cwd,
            "git": {"branch": "main"},
        }
        self.add("session_meta", meta | (header or {}))

    def add(self, kind, payload, **fields):
        numbered = {"ordinal": self.ordinal} if self.paginated else {}
        self.records.append(
            {"timestamp": self.tick(), **numbered, "type": kind, "payload": payload, **fields}
        )
        self.ordinal += 1
        return self

    def item(self, kind, **payload):
        return self.add("response_item", {"type": kind, **payload})

    def event(self, kind, /, **payload):
        return self.add("event_msg", {"type": kind, **payload})

    def shown(self, kind, /, **item):
        return self.event("item_completed", item={"type": kind, **item})

    def message(self, role, *texts, **payload):
        return self.item(
            "message",
            role=role,
            content=[{"type": "input_text", "text": text} for text in texts],
            **payload,
        )

    def prompt(self, text):
        self.event("task_started", turn_id=new_id())
        self.add("turn_context", {"cwd": self.cwd, "model": "gpt-test"})
        self.message("user", text)
        if self.paginated:
            return self.shown("UserMessage", content=[{"type": "text", "text": text}])
        return self.event("user_message", message=text)

    def inject(self, text):
        return self.message("user", f"<user_instructions>{text}</user_instructions>")

    def think(self, text):
        return self.item(
            "reasoning",
            summary=[{"type": "summary_text", "text": text}],
            encrypted_content="gAAAAA",
        )

    def say(self, text):
        self.event("agent_message", message=text).message("assistant", text)
        self.replies += 1
        if self.paginated:
            self.add("token_usage_record", {"response_id": f"resp_{new_id()}", "usage": USAGE})
        total = {name: count * self.replies for name, count in USAGE.items()}
        for _ in range(2):
            self.event("token_count", info={"total_token_usage": total, "last_token_usage": USAGE})
        return self

    def call(self, name, arguments):
        call_id = f"call_{new_id()}"
        if isinstance(arguments, str):
            self.item("custom_tool_call", name=name, call_id=call_id, input=arguments)
        else:
            self.item("function_call", name=name, call_id=call_id, arguments=json.dumps(arguments))
        return call_id

    def output(self, call_id, output):
        return self.item("function_call_output", call_id=call_id, output=output)

    def ran(self, item_id, command, output, exit_code=0, **item):
        argv = ["/bin/bash", "-lc", command]
        return self.shown(
            "CommandExecution",
            id=item_id,
            command=argv,
            aggregated_output=output,
            exit_code=exit_code,
            **item,
        )

    def shell(self, command, output, exit_code=0):
        call_id = self.call("exec_command", {"cmd": command})
        if self.paginated:
            self.ran(call_id, command, output, exit_code)
        return self.output(
            call_id,
            f"Wall time: 0.1 seconds\nProcess exited with code {exit_code}\nOutput:\n{output}",
        )

    def edit(self, path, old, new):
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch"
        return self.output(self.call("apply_patch", patch), "Exit code: 0\nOutput:\nSuccess.")

    def compact(self, summary):
        message = f"Another language model started to solve this problem.\n{summary}"
        return self.add(
            "compacted",
            {"message": message, "replacement_history": [{"text": "replacement history"}]},
        )

    def mark(self):
        """This point, as another file's `history_base`."""
        return {
            "thread_id": self.rollout,
            "end_ordinal_exclusive": self.ordinal,
            "end_byte_offset": len(self.encoded()),
        }

    def _continued(self, base, header, **options):
        first = base["end_ordinal_exclusive"]
        return CodexSession(
            self.home,
            self.cwd,
            self.now,
            header={"history_base": base, **header},
            first_ordinal=first,
            **options,
        )

    def revert(self, base):
        return self._continued(base, {}, native_id=self.native_id, suffix=new_id())

    def fork(self):
        header = {"forked_from_id": self.native_id}
        if self.paginated:
            return self._continued(self.mark(), header)
        child = CodexSession(self.home, self.cwd, self.now, paginated=False, header=header)
        child.records += [
            record | {"timestamp": child.tick()} for record in copy.deepcopy(self.records)
        ]
        child.replies = self.replies
        return child

    def subagent(self, task):
        source = {
            "subagent": {
                "thread_spawn": {"parent_thread_id": self.native_id, "agent_role": "explorer"}
            }
        }
        header = {"session_id": self.native_id, "source": source}
        return CodexSession(self.home, self.cwd, self.now, header=header).prompt(task)


WRITERS = [CodexSession]
