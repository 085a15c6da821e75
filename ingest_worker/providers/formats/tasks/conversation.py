"""What the model saw. Answers hide in tool calls here, and prompts in tool results."""

import re
from collections import Counter, deque
from collections.abc import Sequence

from ingest_worker.provider_kit import calls
from ingest_worker.provider_kit.batch import fingerprint
from ingest_worker.provider_kit.json_values import (
    BadRecord,
    Json,
    as_amount,
    as_count,
    as_object,
    as_objects,
    as_text,
    as_time,
    embedded_json,
)
from ingest_worker.provider_kit.questions import Answer
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.providers.formats import content, messages, wrappers
from ingest_worker.providers.formats.tasks import screen, xml_calls
from threadline.model import Action, Attachment, Outcome, Todo

_SPEAKING = {
    "attempt_completion": "result",
    "ask_followup_question": "question",
    **dict.fromkeys(("plan_mode_respond", "plan_mode_response", "act_mode_respond"), "response"),
}
_SUMMARIZING = ("summarize_task", "condense")
_TYPED = ("task", "feedback", "answer", "user_message")
_TYPED_OPENING = re.compile(f"<(?:{'|'.join(_TYPED)})>")
_CONTEXT = (
    "environment_details",
    "explicit_instructions",
    "system-reminder",
    "file_content",
    "folder_content",
)
_RESULT_HEADING = re.compile(rf"\[({xml_calls.TOOLS})\b.*?\] Result:\s*", re.DOTALL)
# A file or a program's output may hold such tags too, so only these framings show that a person
# spoke.
_INTERJECTION = re.compile(
    r"(?:[Tt]he user [^\n]{0,200}:\s*|^(?=<user_message>\n))(?=<(feedback|user_message)>)",
    re.MULTILINE,
)
_FOLDER = re.compile(
    r"^# Current (?:Working|Workspace) Directory \((?!Primary: )(.+)\) Files", re.MULTILINE
)
_MODEL = re.compile(r"<model>([^<\n]+)</model>")
_EXIT_CODE = re.compile(r"exit code:? (-?\d{1,10})", re.IGNORECASE)
_FAILURES = ("The tool execution failed", "Unable to apply", "<error_details>", "Error executing")
_SUBTASK = re.compile(r"Subtask (\S+) completed")
_CHECKBOX = re.compile(r"^[ \t]*(?:[-*] )?\[([ xX-])\] (.+)", re.MULTILINE)
_STATUSES = {" ": "pending", "-": "in_progress", "x": "completed", "X": "completed"}


class Conversation:
    """Turns a task's messages into events.

    Messages have no ids, so events are found again by their text.
    """

    def __init__(self, reading: Reading, log: SessionLog, requests: list[Json] | None) -> None:
        """Start a conversation.

        `requests` are the screen's, one for each user message.

        Without a screen, the messages give the tokens.
        """
        self._reading, self._log = reading, log
        self._has_screen, self._requests = requests is not None, deque(requests or [])
        self._request: Json | None = None
        self._unanswered: list[tuple[str, str]] = []
        """The name and id of each call in the latest reply that was written as tags."""
        self._spoken = set(_SPEAKING)
        """The calls that were logged as replies.

        A result whose call was cut away has the tool's name for an id.
        """
        self._repeats = Counter[int]()
        self._answer = self._progress = ""
        self._summarized = self.has_usage = False

    def add(self, message: Json) -> None:
        if not isinstance(message, dict):
            raise BadRecord("not a JSON object")
        log, text = self._log, content.text_of(message.get("content"))
        log.at = as_time(message.get("ts")) or log.at
        if message.get("isSummary"):
            summary, *context = content.texts(message.get("content")) or [""]
            log.compaction("", summary.removeprefix("## Conversation Summary").strip())
            log.injected("", "\n".join(context))
        elif message.get("isTruncationMarker"):
            log.notice("", text)
        elif message.get("type") == "reasoning":
            log.thinking(
                "", as_text(message.get("text")) or content.text_of(message.get("summary"))
            )
        elif message.get("role") == "user":
            self._spend()
            self._request = self._requests.popleft() if self._requests else None
            log.at = as_time(message.get("ts") or (self._request or {}).get("ts")) or log.at
            self._user(content.blocks(message.get("content")))
        elif message.get("role") == "assistant":
            self._assistant(message)
            self._spend()
        else:
            self._reading.unknown(message.get("role") or message.get("type"))

    def finish(self, last_answer: Json) -> None:
        text = as_text(last_answer.get("text")).removesuffix("HAS_CHANGES").strip()
        at = as_time(last_answer.get("ts"))
        if text and text != self._answer and (at or 0) >= (self._log.at or 0):
            self._log.at = at
            self._log.reply("", text)
        for request in filter(None, [self._request, *self._requests]):
            screen.spend(self._log, request)

    def _spend(self) -> None:
        if self._request:
            screen.spend(self._log, self._request)
        self._request = None

    def _assistant(self, message: Json) -> None:
        log = self._log
        log.facts.model = (
            as_text(as_object(message.get("modelInfo")).get("modelId")) or log.facts.model
        )
        details = as_objects(message.get("reasoning_details"))
        thought = "".join(
            as_text(detail.get("text") or detail.get("summary")) for detail in details
        )
        if not any(
            block.get("type") in ("reasoning", "thinking")
            for block in as_objects(message.get("content"))
        ):
            log.thinking("", as_text(message.get("reasoning_content")) or thought)
        self._unanswered = []
        for written in content.blocks(message.get("content")):
            blocks = [written]
            if written.get("type") == "text":
                blocks = list(xml_calls.blocks(as_text(written.get("text"))))
            for block in blocks:
                if block.get("type") == "tool_use":
                    self._call(
                        as_text(block.get("id")),
                        as_text(block.get("name")),
                        as_object(block.get("input")),
                    )
                elif block.get("type") != "thoughtSignature":
                    for kind in messages.add_reply(log, "", block):
                        self._reading.unknown(f"block {kind}")
        if not self._has_screen and (
            spent := as_object(as_object(message.get("metrics")).get("tokens"))
        ):
            tokens = messages.tokens(
                spent.get("prompt"), spent.get("cached"), 0, spent.get("completion"), True
            )
            log.usage(
                f"{log.at}:{as_count(spent.get('prompt'))}",
                tokens,
                as_amount(message["metrics"].get("cost")),
            )
            self.has_usage = True

    def _call(self, call_id: str, name: str, arguments: Json) -> None:
        log = self._log
        if not call_id:
            mark = fingerprint(name, arguments) % 2**48
            self._repeats[mark] += 1
            call_id = f"call-{mark:x}-{self._repeats[mark]}"
            self._unanswered.append((name, call_id))
        if name in _SPEAKING:
            self._answer = as_text(arguments.get(_SPEAKING[name])).strip()
            self._spoken.add(call_id)
            log.reply("", self._answer)
        elif name in _SUMMARIZING:
            self._summarized = True
            self._spoken.add(call_id)
            log.compaction("", as_text(arguments.get("context")))
        elif name == "update_todo_list":
            log.call(
                call_id, name, Action.PLAN, arguments, todos=_todos(as_text(arguments.get("todos")))
            )
        else:
            calls.add_call(log, call_id, name, arguments)
        # Cline has no tool for its plan: any call may carry it.
        if (progress := as_text(arguments.get("task_progress"))) not in ("", self._progress):
            self._progress = progress
            log.call(
                f"{call_id}-plan",
                "task_progress",
                Action.PLAN,
                {"todos": progress},
                todos=_todos(progress),
            )

    def _user(self, blocks: list[Json]) -> None:
        waiting, attachments = deque(blocks), content.attachments(blocks)
        while waiting:
            block = waiting.popleft()
            text = as_text(block.get("text"))
            if block.get("type") == "tool_result":
                body = block.get("content")
                text = calls.output_text(body)
                text = text[heading.end() :] if (heading := _RESULT_HEADING.match(text)) else text
                self._result(
                    as_text(block.get("tool_use_id")),
                    text,
                    block.get("is_error"),
                    content.attachments(body),
                )
            elif heading := _RESULT_HEADING.match(text):
                text = text[heading.end() :]
                following = as_text(waiting[0].get("text")) if waiting else ""
                if not text and following and not following.startswith("<environment_details>"):
                    text = as_text(waiting.popleft().get("text"))
                self._result(self._answered(heading[1]), text, False, [])
            elif text and self._said(text, attachments):
                attachments = []
        self._log.injected("", "", attachments)

    def _answered(self, name: str) -> str:
        """The id of the call that a result in text answers.

        Such results have no ids, and come in the order of their calls.
        """
        call = next((call for call in self._unanswered if call[0] == name), None)
        if call:
            self._unanswered.remove(call)
        return call[1] if call else name

    def _said(self, text: str, attachments: Sequence[Attachment] = ()) -> bool:
        """Add the text of a user message. Returns whether a person typed any of it."""
        log = self._log
        if text.startswith(messages.CONTINUATION) and not self._summarized:
            log.compaction("", messages.continuation_summary(text))
            return False
        if environment := wrappers.inside(text, "environment_details")[0]:
            if folder := _FOLDER.search(environment):
                log.work_in(folder[1])
            if model := _MODEL.search(environment):
                log.facts.model = model[1]
        context, rest = wrappers.inside(text, *_CONTEXT)
        typed, rest = wrappers.inside(rest, *_TYPED)
        if typed:
            log.prompt("", typed, attachments)
        log.injected("", f"{rest}\n{context}".strip() if typed else text)
        return bool(typed)

    def _result(
        self, call_id: str, text: str, failed: object, attachments: list[Attachment]
    ) -> None:
        log = self._log
        verdict = as_object(embedded_json(text)) if text.startswith('{"status":') else {}
        action, typed = log.called(call_id)[1], ""
        if call_id in self._spoken:
            # What comes before the person's words is the same every time.
            self._said(
                text[opening.start() :] if (opening := _TYPED_OPENING.search(text)) else text,
                attachments,
            )
        elif verdict.get("status") == "denied" or text.startswith("The user denied"):
            feedback = as_text(verdict.get("feedback")) or wrappers.inside(text, *_TYPED)[0]
            log.result(
                call_id, text, None, True, [], attachments, Outcome.REFUSED, [Answer(feedback)]
            )
            return
        else:
            if (framing := _INTERJECTION.search(text)) and text.rstrip().endswith(
                f"</{framing[1]}>"
            ):
                typed = wrappers.inside(text[framing.end() :], framing[1])[0]
                text = text[: framing.end()].strip()
            status = text.partition("\nOutput:")[0][:600] if text.startswith("Command ") else ""
            code = _EXIT_CODE.search(status) if action == Action.SHELL else None
            is_error = (
                bool(failed) or text.startswith(_FAILURES) or verdict.get("status") == "error"
            )
            log.result(
                call_id, text, int(code[1]) if code else None, is_error, attachments=attachments
            )
            if action == Action.DELEGATE and (subtask := _SUBTASK.match(text)):
                log.delegated(subtask[1], call_id)
        is_persons = verdict.get("status") in ("denied", "guidance", "approved")
        log.prompt("", as_text(verdict.get("feedback")) if is_persons else typed)


def _todos(checklist: str) -> list[Todo]:
    return [Todo(text.strip(), _STATUSES[mark]) for mark, text in _CHECKBOX.findall(checklist)]
