"""The messages of kimi-cli, which a migration also copies into Kimi Code."""

import re

from ingest_worker.provider_kit import calls
from ingest_worker.provider_kit.json_values import Json, as_text
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.providers.formats import content
from ingest_worker.providers.kimi.common import link_spawned

_COMPACTED = "<system>Previous context has been compacted"
_STATUS = re.compile(r"<system>(.*?)</system>\s*", re.DOTALL)


def summary_in(message: Json) -> str | None:
    text = content.text_of(message.get("content"))
    return text.partition("</system>")[2].strip() if text.startswith(_COMPACTED) else None


def split_user(message: Json) -> tuple[str, str]:
    """What was injected, and what was typed."""
    injected, typed = [], []
    for text in content.texts(message.get("content")):
        if text.startswith("<git-context>"):
            context, closing, text = text.partition("</git-context>")
            injected += [context + closing] if closing else []
            typed.append(text.strip() if closing else context)
        else:
            (
                injected if text.lstrip().startswith(("<system>", "<system-reminder>")) else typed
            ).append(text)
    return "\n".join(injected), "\n".join(typed)


def add_tool_message(log: SessionLog, session: str, message: Json) -> None:
    call_id = as_text(message.get("tool_call_id") or message.get("toolCallId"))
    body = message.get("content")
    text, status = content.text_of(body), ""
    if found := _STATUS.match(text):
        status, text = found[1], text[found.end() :]
    failed = status.startswith("ERROR:") or bool(message.get("isError"))
    code = 0 if status.startswith("Command executed successfully") else calls.exit_code_in(status)
    text = f"{status}\n{text}".strip() if failed else text or status
    calls.add_result(log, call_id, text, code, failed, attachments=content.attachments(body))
    link_spawned(log, session, call_id, text)
