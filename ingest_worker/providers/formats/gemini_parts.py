"""Content as Gemini's API has it: parts that hold text, thoughts, files, calls or results."""

import re
from typing import Any

from ingest_worker.provider_kit import calls, tools
from ingest_worker.provider_kit.json_values import Json, as_integer, as_object, as_text
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.providers.formats import content
from threadline.model import Action, Attachment
from threadline.text import one_line

_REFERENCED_FILES = "--- Content from referenced files ---"
_CONTEXT = re.compile(
    r"\s*<(session_context|hook_context|system-reminder"
    r"|qwen:user-prompt-submit-context)>.*?(?:</\1>\s*|\Z)",
    re.DOTALL,
)
_SET_UP = re.compile(r"\s*This is the [\w ]+\. We are setting up the context for our chat")
_UNTRUSTED = re.compile(r"<untrusted_context>\n(.*)\n</untrusted_context>\s*", re.DOTALL)
_SHELL_FIELDS = ("Exit Code", "Signal", "Background PIDs", "Process Group PGID")


def text_of(body: Any, thought: bool = False) -> str:
    return "".join(
        content.texts(
            [part for part in content.blocks(body) if bool(part.get("thought")) == thought]
        )
    )


def attachments(body: Any) -> list[Attachment]:
    found = []
    for part in content.blocks(body):
        if file := as_object(part.get("inlineData") or part.get("fileData")):
            data = as_text(file.get("data"))
            name = as_text(file.get("displayName") or file.get("fileUri"))
            size = content.decoded_size(data)
            found.append(Attachment(one_line(as_text(file.get("mimeType"))), one_line(name), size))
    return found


def split_request(body: Any) -> tuple[str, str]:
    """What was typed, and what the program added.

    A hook's context may open the very part that was typed.
    """
    said, marker, files = "\0".join(content.texts(body)).partition(_REFERENCED_FILES)
    typed, added = list[str](), list[str]()
    for text in said.split("\0"):
        while context := _CONTEXT.match(text):
            added.append(context[0].strip())
            text = text[context.end() :]
        (added if _SET_UP.match(text) else typed).append(text)
    return "".join(typed).strip(), "\n".join([*added, marker + files.replace("\0", "\n")]).strip()


def add_response(
    log: SessionLog, call_id: str, response: Json, outcome: Json, media: Any = None
) -> None:
    """Add a `functionResponse`. `outcome` has the program's own `status` and `resultDisplay`, if
    any.
    """
    value, shown = response.get("response"), outcome.get("resultDisplay")
    fields, display = as_object(value), as_object(shown)
    said = [fields[name] for name in ("output", "error", "content") if name in fields]
    text = calls.output_text(said or value) or as_text(shown)
    text = unwrapped[1] if (unwrapped := _UNTRUSTED.fullmatch(text)) else text
    failed = bool(fields.get("error")) or outcome.get("status") in ("error", "cancelled")
    exit_code = as_integer(display.get("exitCode"))
    if exit_code is None and log.called(call_id)[1] == Action.SHELL:
        exit_code = _exit_code(text, failed)
    edits = (
        []
        if failed
        else tools.applied_edit(display.get("filePath"), tools.hunks(display.get("fileDiff")))
    )
    files = [*attachments(media), *attachments(response.get("parts"))]
    log.result(call_id, text, exit_code, failed, edits, files, calls.stop_of(outcome.get("status")))


def _exit_code(text: str, failed: bool) -> int | None:
    """A command's exit code.

    From the fields that end a command's output.

    Newer versions leave the code out when it is 0.
    """
    fields: dict[str, str] = {}
    for line in reversed(text.rstrip().rsplit("\n", len(_SHELL_FIELDS))):
        name, _, value = line.partition(": ")
        if name not in _SHELL_FIELDS:
            break
        fields.setdefault(name, value)
    if "Exit Code" in fields:
        return (
            int(fields["Exit Code"]) if re.fullmatch(r"-?\d{1,10}", fields["Exit Code"]) else None
        )
    return 0 if text.startswith("Output: ") and not failed and "Signal" not in fields else None
