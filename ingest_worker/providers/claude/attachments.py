"""The context that Claude Code attaches to a turn."""

import re

from ingest_worker.provider_kit.json_values import Json, as_count, as_object, as_objects, as_text
from ingest_worker.providers.formats import content

# These are the same in every session, or repeat another record.
BOILERPLATE = re.compile(
    r".*_(delta|reminder|reminder_sent|listing)|(auto|plan)_mode.*|ultra_effort_.*|budget_usd"
    r"|command_permissions"
    r"|compact_file_reference|date|date_change|deferred_tools_record|dynamic_skill|environment"
    r"|model|output_style"
    r"|prompt_snapshot|read_truncation_notice|remote_session_change|session_context|task_status"
)
CONTEXT = re.compile(
    r"(async_)?hook_.*|diagnostics|directory|edited_text_file|file|instructions|invoked_skills"
    r"|nested_memory"
    r"|plan_file_reference"
)


def text_of(record: Json, attachment: Json) -> str:
    """What the model was shown."""
    if shown := [part.get("content") for part in as_objects(record.get("rendered"))]:
        return "\n".join(text for part in shown for text in content.texts(part))
    if attachment.get("type") == "diagnostics":
        return _diagnostics(attachment)
    if attachment.get("type") == "async_hook_response":
        response = as_object(attachment.get("response"))
        told = (
            response.get("systemMessage"),
            as_object(response.get("hookSpecificOutput")).get("additionalContext"),
        )
        return "\n".join(filter(None, map(as_text, told)))
    return "\n".join(content.texts(attachment.get("content")))


def _diagnostics(attachment: Json) -> str:
    lines = []
    for file in as_objects(attachment.get("files")):
        for found in as_objects(file.get("diagnostics")):
            line = as_count(as_object(as_object(found.get("range")).get("start")).get("line")) + 1
            severity, message = as_text(found.get("severity")), as_text(found.get("message"))
            lines.append(f"{as_text(file.get('uri'))}:{line}: {severity}: {message}")
    return "\n".join(lines)
