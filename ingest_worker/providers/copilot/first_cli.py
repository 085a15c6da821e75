"""The first Copilot CLI kept each session as one document of OpenAI-shaped messages."""

from ingest_worker.provider_kit import calls
from ingest_worker.provider_kit.json_values import Json, as_objects, as_text, as_time
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.providers.formats import content, messages
from ingest_worker.providers.formats.wrappers import inside

DOCUMENT = "session.json"


def read(reading: Reading) -> None:
    document = reading.whole_document(DOCUMENT, dict)
    log = reading.session(reading.source.native_id)
    timeline = as_objects(document.get("timeline"))
    log.facts.model = as_text(document.get("selectedModel"))
    log.facts.created_at = as_time(document.get("startTime")) or 0
    log.facts.updated_at = max(
        (as_time(shown.get("timestamp")) or 0 for shown in timeline), default=0
    )

    def add(message: Json) -> None:
        role, text = message.get("role"), content.text_of(message.get("content"))
        if role == "user":
            added, typed = inside(inside(text, "current_datetime")[1], "reminder")
            log.prompt("", typed, content.attachments(message.get("content")))
            log.injected("", added)
        elif role == "assistant":
            messages.add_chat_reply(log, "", message)
        elif role == "tool":
            calls.add_result(log, message.get("tool_call_id"), text)
        elif role != "system":
            reading.unknown(role)

    reading.each(DOCUMENT, as_objects(document.get("chatMessages")), add)
