"""Takes apart a tool's result as Codex sent it to the model."""

import re
from dataclasses import dataclass

from ingest_worker.provider_kit.json_values import as_integer, as_object, embedded_json
from ingest_worker.providers.codex import scripts

_FIELDS = (
    r"((?:(?:Chunk ID|Wall time|Exit code|Process (?:exited|running)|Original token count"
    r"|Total output lines"
    r"|Script (?:completed|failed|running|terminated))\b[^\n]*\n){1,6})Output:\n?"
)
_HEADER = re.compile(_FIELDS)
# Some versions first repeat the command, which may have many lines.
_HEADER_AFTER_COMMAND = re.compile(rf"^(?=Chunk ID|Wall time){_FIELDS}", re.MULTILINE)
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,10})$", re.MULTILINE)
_RUNNING = re.compile(r"running with (session|cell) ID (\w+)")
_FAILURE = re.compile(
    r"Script failed|aborted\b|apply_patch verification failed|execution error|failed to "
    r"|(?:exec_command|write_stdin|shell\w*) failed\b"
)
_DENIED_EXIT_CODE = re.compile(r"Denied \{ output: ExecToolCallOutput \{ exit_code: (-?\d{1,10})")
# A command's result as a script prints it whole. It may be cut short, or be one of several.
_CHUNK = re.compile(
    r'\{"chunk_id":"\w+","wall_time_seconds":[\d.e-]+,"(exit_code|session_id)":(-?\d{1,10})'
)


@dataclass(slots=True)
class Result:
    text: str
    exit_code: int | None = None
    failed: bool = False
    running: str = ""
    """What a later call asks after, such as "session 7" or "cell 2", while the command has not
    ended.
    """


def read(output: str, labels: scripts.Labels) -> Result:
    """Take a result apart. `labels` are those of the script that made the call."""
    header = (
        _HEADER_AFTER_COMMAND.search(output)
        if output.startswith("Command: ")
        else _HEADER.match(output)
    )
    result = Result(output[header.end() :] if header else output)
    fields = header[1] if header else ""
    if code := _EXIT_CODE.search(fields):
        result.exit_code = int(code[1])
    if running := _RUNNING.search(fields):
        result.running = f"{running[1]} {running[2]}"
    if fields.startswith("Script"):
        _read_printed(result, labels)
    if not fields or fields.startswith("Script"):
        _unwrap(result)
    result.failed = result.exit_code is None and _FAILURE.match(output) is not None
    if result.failed and (denied := _DENIED_EXIT_CODE.search(output)):
        result.exit_code = int(denied[1])
    return result


def _read_printed(result: Result, labels: scripts.Labels) -> None:
    """Read what a script printed.

    Codex records a script's exit codes only if the script prints them.
    """
    printed = (
        _CHUNK.findall(result.text) if result.text.startswith(("{", "Warning: truncated")) else []
    )
    for name, label in labels.items():
        if found := re.search(
            rf"{re.escape(label)}(-?\d{{1,10}})\b(?!.*{re.escape(label)})", result.text[-200:]
        ):
            printed.append((name, found[1]))
    codes = [int(number) for name, number in printed if name == "exit_code"]
    sessions = [number for name, number in printed if name == "session_id"]
    if sessions:
        result.running = result.running or f"session {sessions[-1]}"
    elif codes:
        result.exit_code = next(filter(None, codes), 0)


def _unwrap(result: Result) -> None:
    wrapped = as_object(embedded_json(result.text))
    if isinstance(wrapped.get("output"), str) and ("metadata" in wrapped or "chunk_id" in wrapped):
        result.text = wrapped["output"]
        result.exit_code = as_integer(
            (as_object(wrapped.get("metadata")) or wrapped).get("exit_code")
        )
        if session := as_integer(wrapped.get("session_id")):
            result.running = f"session {session}"
