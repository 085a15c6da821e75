"""Kiro's tool calls and results, where they differ from other agents'."""

import re
from typing import Any

from ingest_worker.provider_kit import calls, tools
from ingest_worker.provider_kit.json_values import as_integer, as_object, as_text, embedded_json
from ingest_worker.provider_kit.session_log import SessionLog
from threadline.model import Action, Edit

# In lower case and without underscores.
_ACTIONS = {
    "executepwsh": Action.SHELL,
    "executecmd": Action.SHELL,
    "readmultiplefiles": Action.READ,
}
_OUTPUT_KEYS = ("stdout", "stderr", "output")


def add_call(log: SessionLog, call_id: object, name: object, arguments: Any) -> str:
    arguments, plain_name = embedded_json(arguments), as_text(name).lower().replace("_", "")
    if isinstance(arguments, dict):
        arguments = {key: value for key, value in arguments.items() if key != "__tool_use_purpose"}
    if call_id and (edit := _edit(plain_name, arguments)):
        log.call(
            str(call_id), as_text(name), Action.EDIT, arguments, paths=[edit.path], edits=[edit]
        )
        return str(call_id)
    return calls.add_call(log, call_id, name, arguments, _ACTIONS.get(plain_name))


def add_result(log: SessionLog, call_id: object, parts: list[Any], is_error: bool) -> None:
    """Add a tool result.

    `parts` are text or JSON. A command that failed may be marked a success, so its status decides.
    """
    texts, exit_code = [], None
    for part in parts:
        status = as_object(part).get("exit_status", as_object(part).get("exitCode"))
        if status is not None:
            written = re.fullmatch(r"(?:exit (?:status|code): )?(-?\d{1,10})", as_text(status))
            exit_code = int(written[1]) if written else as_integer(status)
            is_error = is_error or as_text(status).startswith("signal")
            part = [part[key] for key in _OUTPUT_KEYS if key in part] or part
        texts.append(calls.output_text(part))
    calls.add_result(log, call_id, "\n".join(filter(None, texts)), exit_code, is_error)


def _edit(name: str, arguments: Any) -> Edit | None:
    given = as_object(arguments)
    if not (path := as_text(given.get("path") or given.get("file"))):
        return None
    text = as_text(
        given.get("new_str")
        or given.get("content")
        or given.get("text")
        or given.get("modifiedContent")
    )
    if "modifiedContent" in given and given.get("originalContent"):
        return Edit(path, "update", tools.replacement_diff(as_text(given["originalContent"]), text))
    if name in ("fsappend", "append") or (
        name in ("write", "fswrite") and given.get("command") in ("insert", "append")
    ):
        return Edit(path, "update", tools.replacement_diff("", text))
    if "modifiedContent" in given or (name == "fswrite" and "text" in given):
        return Edit(path, "add", tools.whole_file_diff(text))
    return None
