import json

from agents.base import Story, json_lines, write, write_rows
from agents.protobuf import encoded, varint

ROOT = ".gemini/antigravity-cli"
SCHEMA = (
    "CREATE TABLE steps (idx INTEGER PRIMARY KEY, step_type, status, error_details, step_payload);"
    "CREATE TABLE trajectory_meta (cascade_id PRIMARY KEY);"
    "CREATE TABLE trajectory_metadata_blob (id PRIMARY KEY, data);"
    "CREATE TABLE gen_metadata (idx INTEGER PRIMARY KEY, data)"
)


def call_of(step):
    if step.kind == "shell":
        return "run_command", {"CommandLine": step.command}
    return "replace_file_content", {
        "TargetFile": step.path,
        "TargetContent": step.old,
        "ReplacementContent": step.new,
    }


class AntigravityStory(Story):
    provider = "antigravity"

    def subagent(self, task):
        child = super().subagent(task)
        self.step("delegate", json.dumps({"conversationId": child.native_id}))
        return child


class AntigravityDatabase(AntigravityStory):
    has_text_files = False

    @property
    def path(self):
        return self.home / ROOT / "conversations" / f"{self.native_id}.db"

    def save(self):
        steps = [(step, *one) for step in self.steps for one in self.payloads(step)]
        rows = [
            {"idx": number, "step_type": kind, "status": 3}
            | {
                "step_payload": encoded(
                    {1: kind, 4: 3, 5: {1: {1: step.ms // 1000}, **about}, **body}
                )
            }
            for number, (step, kind, about, body) in enumerate(steps)
        ]
        generation = {
            1: {4: {2: 999}, 21: "Orchard Pro"},
            2: b"".join(map(varint, range(len(rows)))),
        }
        write_rows(
            self.path,
            SCHEMA,
            steps=rows,
            trajectory_meta=[{"cascade_id": self.native_id}],
            trajectory_metadata_blob=[
                {"id": "main", "data": encoded({1: {1: f"file://{self.cwd}", 4: "main"}})}
            ],
            gen_metadata=[{"idx": 0, "data": encoded(generation)}],
        )
        return self

    def payloads(self, step):
        """Each step's type, the rest of its field 5, and its own fields."""
        if step.kind in ("shell", "edit", "delegate"):
            name, arguments = ("invoke_subagent", {}) if step.kind == "delegate" else call_of(step)
            call = {1: step.id, 2: name, 3: json.dumps(arguments)}
            is_shell = step.kind == "shell"
            body = (
                {28: {6: step.exit_code, 21: {1: step.text}}}
                if is_shell
                else {140: {2: {1: step.text}}}
            )
            return [(15, {}, {20: {7: [call]}}), (21 if is_shell else 132, {4: call}, body)]
        return [
            {
                "prompt": (14, {}, {19: {2: step.text}}),
                "inject": (101, {}, {114: {1: step.text}}),
                "think": (15, {}, {20: {3: step.text}}),
                "say": (15, {9: {2: 10, 3: 7, 5: 200}}, {20: {1: step.text}}),
                "compact": (23, {}, {30: {5: step.text}}),
            }[step.kind]
        ]


class AntigravityTranscript(AntigravityStory):
    lacks = "branch tokens"
    appends = True

    @property
    def path(self):
        return (
            self.home / ROOT / "brain" / self.native_id / ".system_generated/logs/transcript.jsonl"
        )

    def save(self):
        lines = [
            {"status": "DONE", "created_at": step.iso, **line}
            for step in self.steps
            for line in self.lines(step)
        ]
        write(
            self.path,
            json_lines({"step_index": number, **line} for number, line in enumerate(lines)),
        )
        write(
            self.home / ROOT / "history.jsonl",
            json_lines([{"workspace": self.cwd, "conversationId": self.native_id}]),
        )
        return self

    def lines(self, step):
        def line(source, kind, **fields):
            return {"source": source, "type": kind, **fields}

        if step.kind in ("shell", "edit", "delegate"):
            name, arguments = ("invoke_subagent", {}) if step.kind == "delegate" else call_of(step)
            call = {
                "name": name,
                "args": {key: json.dumps(value) for key, value in arguments.items()},
            }
            kind, text = (
                {"edit": "CODE_ACTION", "delegate": "INVOKE_SUBAGENT"}.get(
                    step.kind, "RUN_COMMAND"
                ),
                step.text,
            )
            if step.kind == "shell":
                outcome = (
                    f"failed with exit code: {step.exit_code}"
                    if step.exit_code
                    else "completed successfully."
                )
                text = f"Created At: {step.iso}\n\tThe command {outcome}\nOutput:\n{text}"
            return [
                line("MODEL", "PLANNER_RESPONSE", tool_calls=[call]),
                line("MODEL", kind, content=text),
            ]
        return [
            {
                "prompt": line(
                    "USER_EXPLICIT",
                    "USER_INPUT",
                    content=f"<USER_REQUEST>\n{step.text}\n</USER_REQUEST>",
                ),
                "inject": line("SYSTEM", "SYSTEM_MESSAGE", content=step.text),
                "think": line("MODEL", "PLANNER_RESPONSE", thinking=step.text),
                "say": line("MODEL", "PLANNER_RESPONSE", content=step.text),
                "compact": line("SYSTEM", "CHECKPOINT", content=step.text),
            }[step.kind]
        ]


WRITERS = [AntigravityDatabase, AntigravityTranscript]
