"""The model's context, for a session that has no log.

It has no times or tokens, and a compaction cuts it.
"""

from ingest_worker.provider_kit import calls
from ingest_worker.provider_kit.json_values import Json, as_object, as_objects, as_text
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.providers.formats import content, messages, wrappers

CHAT = "chat_history.jsonl"
INJECTED_OPENINGS = ("<user_info>", "<system-reminder>")


def summary_in(row: Json) -> str:
    text = content.text_of(row.get("content"))
    is_summary = row.get("synthetic_reason") == "compaction_meta" and text.startswith(
        messages.CONTINUATION
    )
    return messages.continuation_summary(text) if is_summary else ""


class Chat:
    def __init__(self, reading: Reading, log: SessionLog) -> None:
        self._reading, self._log = reading, log

    def add(self, row: Json) -> None:
        log = self._log
        match kind := row.get("type") or row.get("role"):
            case "user":
                self._user(row)
            case "reasoning":
                log.thinking("", content.text_of(as_objects(row.get("summary"))))
            case "assistant":
                log.facts.model = as_text(row.get("model_id")) or log.facts.model
                for block in messages.add_chat_reply(log, "", row):
                    self._reading.unknown(f"block {block}")
            case "tool_result" | "tool":
                calls.add_result(log, row.get("tool_call_id"), content.text_of(row.get("content")))
            case "backend_tool_call":
                call = as_object(row.get("kind"))
                calls.add_call(log, call.get("id"), call.get("tool_type"), call.get("action"))
            case _ if kind != "system":
                self._reading.unknown(kind)

    def _user(self, row: Json) -> None:
        log, text = self._log, content.text_of(row.get("content"))
        typed, context = wrappers.inside(text, "user_query")
        if summary := summary_in(row):
            log.compaction("", summary)
        elif row.get("synthetic_reason") not in (None, "interjection") or (
            text.lstrip().startswith(INJECTED_OPENINGS) and not (typed and "prompt_index" in row)
        ):
            log.injected("", text)
        else:
            if not typed:
                context, typed = wrappers.inside(text, "skill_information")
            log.prompt("", typed, content.attachments(row.get("content")))
            log.injected("", context)
