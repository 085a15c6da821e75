import json
from urllib.parse import quote

from agents.base import Story, json_lines, write

USAGE = {"inputTokens": 210, "cacheReadTokens": 200, "outputTokens": 7}


class CopilotEvents(Story):
    provider, variable, folder = "copilot", "COPILOT_HOME", ".copilot"
    appends = True

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.call_id = self.native_id
        if self.parent:
            self.native_id = f"{self.call_id}-{self.parent.native_id[:8]}"

    @property
    def path(self):
        return self.home / f".copilot/session-state/{self.native_id}/events.jsonl"

    def event(self, kind, **data):
        return self.step("raw", type=kind, data=data)

    def rendered(self, step):
        match step.kind:
            case "prompt":
                sent = f"<current_datetime>{step.iso}</current_datetime>\n\n{step.text}"
                return [("user.message", {"content": step.text, "transformedContent": sent})]
            case "inject":
                return [("user.message", {"content": step.text, "source": "skill-orchard"})]
            case "think":
                return [("assistant.reasoning", {"content": step.text})]
            case "say":
                reply = {"content": step.text, "model": "pomologist", "outputTokens": 7}
                return [("session.usage_record", {"usage": USAGE}), ("assistant.message", reply)]
            case "compact":
                return [
                    ("session.compaction_complete", {"success": True, "summaryContent": step.text})
                ]
            case "raw":
                return [(step.type, step.data)]
            case "shell":
                name, given, ended = (
                    "bash",
                    {"command": step.command},
                    {"shellExecution": {"exitCode": step.exit_code}},
                )
            case _:
                name, given, ended = (
                    "edit",
                    {"path": step.path, "old_str": step.old, "new_str": step.new},
                    {},
                )
        call = {"toolCallId": step.id, "arguments": given}
        return [
            ("assistant.message", {"content": "", "toolRequests": [call | {"name": name}]}),
            ("tool.execution_start", call | {"toolName": name}),
            (
                "tool.execution_complete",
                {"toolCallId": step.id, "result": {"content": step.text}} | ended,
            ),
        ]

    def events(self, steps, **marks):
        return [
            {"type": kind, "data": data | marks, "id": f"{step.id}-{at}", "timestamp": step.iso}
            for step in steps
            for at, (kind, data) in enumerate(self.rendered(step))
        ]

    def save(self):
        if self.parent:
            return self.parent.save()
        start = {"sessionId": self.native_id, "context": {"cwd": self.cwd, "branch": "main"}}
        lines = [{"type": "session.start", "data": start}, *self.events(self.steps)]
        for child in self.children:
            call = {
                "toolCallId": child.call_id,
                "toolName": "task",
                "arguments": {"prompt": child.steps[0].text},
            }
            started = {"toolCallId": child.call_id, "agentName": "explore"}
            lines += [
                {"type": "tool.execution_start", "data": call},
                {"type": "subagent.started", "data": started},
            ]
            lines += self.events(child.steps[1:], parentToolCallId=child.call_id)
        write(self.path, json_lines(lines))
        return self


class CopilotChat(Story):
    provider, variable, folder = "copilot", "XDG_CONFIG_HOME", ".config"
    # It has tokens, but not split by cache.
    lacks, ending = "branch inject subagent tokens", "json"

    @property
    def path(self):
        return (
            self.home
            / f".config/Code/User/workspaceStorage/0f/chatSessions/{self.native_id}.{self.ending}"
        )

    def requests(self):
        requests = []
        for step in self.steps:
            if step.kind == "prompt":
                shown, metadata = [], {"toolCallRounds": [], "toolCallResults": {}}
                asked = {"requestId": step.id, "timestamp": step.ms, "message": {"text": step.text}}
                requests.append(asked | {"response": shown, "result": {"metadata": metadata}})
            elif step.kind == "compact":
                metadata["summary"] = {"text": step.text}
            elif step.kind == "think":
                shown.append({"kind": "thinking", "value": step.text})
            elif step.kind == "say":
                shown += [{"value": step.text[:3]}, {"value": step.text[3:]}]
            else:
                self.add_tool(step, shown, metadata)
        return requests

    def add_tool(self, step, shown, metadata):
        invocation = {"kind": "toolInvocationSerialized", "toolCallId": step.id, "isComplete": True}
        if step.kind == "shell":
            name, given = "run_in_terminal", {"command": step.command}
            state = {
                "commandLine": {"original": step.command},
                "terminalCommandState": {"exitCode": step.exit_code},
            }
            shown += [
                invocation | {"toolId": name},
                invocation | {"toolId": name, "toolSpecificData": state},
            ]
        else:
            name = "replace_string_in_file"
            given = {"filePath": step.path, "oldString": step.old, "newString": step.new}
            group = {
                "kind": "textEditGroup",
                "uri": {"path": step.path},
                "edits": [[{"text": step.new}]],
            }
            shown += [invocation | {"toolId": "copilot_replaceString"}, {"value": "\n```\n"}, group]
        call = {"id": f"real-{step.id}", "name": name, "arguments": json.dumps(given)}
        metadata["toolCallRounds"].append({"toolCalls": [call]})
        metadata["toolCallResults"][call["id"]] = {
            "content": [{"value": {"node": {"children": [{"text": step.text}]}}}]
        }

    def document(self, requests):
        return {
            "version": 3,
            "sessionId": self.native_id,
            "requests": requests,
            "inputState": {"inputText": "draft"},
        }

    def encoded(self):
        return self.document(self.requests())

    def save(self):
        write(self.path.parent.parent / "workspace.json", {"folder": f"file://{quote(self.cwd)}"})
        write(self.path, self.encoded())
        return self


class CopilotChatLog(CopilotChat):
    ending = "jsonl"

    def encoded(self):
        patches = [{"kind": 0, "v": self.document([])}]
        for at, request in enumerate(self.requests()):
            patches += [
                {
                    "kind": 2,
                    "k": ["requests"],
                    "v": [request | {"response": [{"value": "Work"}], "result": None}],
                },
                {"kind": 2, "k": ["requests", at, "response"], "i": 0, "v": request["response"]},
                {"kind": 1, "k": ["requests", at, "result"], "v": request["result"]},
            ]
        return json_lines(patches)


WRITERS = [CopilotEvents, CopilotChat, CopilotChatLog]
