from agents.base import Story, json_lines, write


def text(words):
    return [{"type": "text", "text": words}]


class PiSession(Story):
    provider, variable, folder = "pi", "PI_CODING_AGENT_DIR", ".pi/agent"
    lacks = "branch subagent"
    appends = True
    version = 3

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.header = {}

    @property
    def path(self):
        return (
            self.home
            / f".pi/agent/sessions/--work-orchard--/2026-03-02T09-00-00-000Z_{self.native_id}.jsonl"
        )

    def entry(self, kind, **fields):
        return self.step("entry", entry={"type": kind, **fields})

    @property
    def tip(self):
        return self.entries()[-1]["id"]

    def entries(self):
        started = self.start.isoformat()
        entries = [
            {"type": "session", "version": self.version, "id": self.native_id, "timestamp": started}
        ]
        entries[0] |= {"cwd": self.cwd} | self.header
        for step in self.steps:
            for number, fields in enumerate(self.rendered(step)):
                link = {
                    "id": f"{step.id[:7]}{number}",
                    "parentId": entries[-1].get("id") if entries[1:] else None,
                }
                entries.append(
                    (link if self.version > 1 else {}) | {"timestamp": step.iso} | fields
                )
        return entries

    def save(self):
        write(self.path, json_lines(self.entries()))
        return self

    def shell_result(self, step):
        status = f"\nCommand exited with code {step.exit_code}" * bool(step.exit_code)
        return "bash", {"content": text(step.text + status), "isError": bool(status)}

    def rendered(self, step):
        def message(role, **fields):
            return {"type": "message", "message": {"role": role, **fields}}

        def tool(name, arguments, result):
            yield message(
                "assistant",
                content=[{"type": "toolCall", "id": step.id, "name": name, "arguments": arguments}],
            )
            yield message("toolResult", toolCallId=step.id, **result)

        match step.kind:
            case "prompt":
                yield message("user", content=step.text)
            case "inject":
                yield {"type": "custom_message", "customType": "rules", "content": step.text}
            case "think":
                yield message("assistant", content=[{"type": "thinking", "thinking": step.text}])
            case "say":
                usage = {"input": 10, "cacheRead": 200, "cacheWrite": 0, "output": 7}
                yield message("assistant", content=text(step.text), model="pear-1", usage=usage)
            case "shell":
                name, result = self.shell_result(step)
                yield from tool(name, {"command": step.command}, result)
            case "edit":
                arguments = {
                    "path": step.path,
                    "edits": [{"oldText": step.old, "newText": step.new}],
                }
                yield from tool("edit", arguments, {"content": text(step.text)})
            case "compact":
                yield {"type": "compaction", "summary": step.text, "tokensBefore": 900}
            case "entry":
                yield step.entry


WRITERS = [PiSession]
