from agents.base import Story, json_lines, write
from agents.gemini import GeminiDocument, call_and_response

USAGE = {
    "promptTokenCount": 210,
    "cachedContentTokenCount": 200,
    "candidatesTokenCount": 4,
    "totalTokenCount": 217,
}


class QwenRecords(Story):
    provider, variable, folder = "qwen", "QWEN_HOME", ".qwen"
    appends = True

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.stem = self.native_id
        if self.parent:
            self.stem = "agent-explore"
            self.native_id = f"{self.stem}-{self.parent.native_id[:8]}"

    @property
    def path(self):
        folder = f"subagents/{self.parent.native_id}" if self.parent else "chats"
        return self.home / f".qwen/projects/-work-orchard/{folder}/{self.stem}.jsonl"

    def rendered(self, step):
        def said(kind, part, **fields):
            return {"type": kind, "message": {"parts": [part]}, **fields}

        text = {"text": step.text}
        match step.kind:
            case "prompt":
                return [said("user", text)]
            case "inject":
                return [said("user", text, subtype="notification")]
            case "think":
                return [said("assistant", text | {"thought": True})]
            case "say":
                return [said("assistant", text, model="pomologist", usageMetadata=USAGE)]
            case "compact":
                payload = {"compressedHistory": [{"role": "user", "parts": [text]}]}
                return [{"type": "system", "subtype": "chat_compression", "systemPayload": payload}]
            case "raw":
                return [step.record]
        call, response, shown = call_and_response(step, "edit")
        outcome = {"callId": step.id, "status": "success", "resultDisplay": shown}
        return [
            said("assistant", {"functionCall": call}),
            said("tool_result", response, toolCallResult=outcome),
        ]

    def records(self):
        parent, about = (
            None,
            {"sessionId": (self.parent or self).native_id, "cwd": self.cwd, "gitBranch": "main"},
        )
        for step in self.steps:
            for number, record in enumerate(self.rendered(step)):
                uuid = step.id + "-result" * number
                yield {"uuid": uuid, "parentUuid": parent, "timestamp": step.iso} | about | record
                parent = uuid

    def save(self):
        write(self.path, json_lines(self.records()))
        return self


class QwenDocument(GeminiDocument):
    provider, variable, folder = "qwen", "QWEN_RUNTIME_DIR", ".qwen"
    lacks, reply_type = "branch subagent cwd compaction", "qwen"

    @property
    def project(self):
        return self.home / ".qwen/tmp" / self.header()["projectHash"]


WRITERS = [QwenRecords, QwenDocument]
