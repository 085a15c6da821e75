"""Reads a transcript: one line for each step, with nothing to join a result to its call but their
order.
"""

import re
from contextlib import suppress
from typing import Any

from msgspec import Struct, field

from ingest_worker.provider_kit import calls
from ingest_worker.provider_kit.json_values import (
    BadRecord,
    Json,
    as_object,
    as_objects,
    as_text,
    as_time,
    decode,
)
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.providers.antigravity.common import exit_code_in, name_children
from ingest_worker.providers.formats import wrappers
from threadline.model import Action, Outcome

LINES = "transcript.jsonl"
_RESULTS = {
    "RUN_COMMAND": Action.SHELL,
    "VIEW_FILE": Action.READ,
    "CODE_ACTION": Action.EDIT,
    "GREP_SEARCH": Action.SEARCH,
    "LIST_DIRECTORY": Action.SEARCH,
    "SEARCH_WEB": Action.WEB,
    "READ_URL_CONTENT": Action.WEB,
    "INVOKE_SUBAGENT": Action.DELEGATE,
    "ASK_QUESTION": Action.OTHER,
    "GENERIC": Action.OTHER,
}
_MODEL_CHOICE = re.compile(r"`Model Selection` from .{1,100}? to (.{1,100}?)\.(?:\s|$)")
_JSON_START = re.compile(r'["\[{]|(?:-?[\d.]+|true|false|null)$')


class _State(Struct):
    at: int | None = None
    unanswered: list[str] = field(default_factory=list)
    running: dict[str, str] = field(default_factory=dict)
    """The calls that went on in the background, by the number of their step."""


def read(reading: Reading, log: SessionLog, listed_folder: str) -> None:
    log.work_in(listed_folder)
    reading.records(LINES, _Transcript(reading, log).add)


class _Transcript:
    def __init__(self, reading: Reading, log: SessionLog) -> None:
        self._reading, self._log, self._state = reading, log, reading.state(_State)

    def add(self, step: Json) -> None:
        log, state = self._log, self._state
        number = str(step.get("step_index"))
        kind = as_text(step.get("type"))
        text = as_text(step.get("content"))
        key = f"step-{number}"
        log.at = state.at = as_time(step.get("created_at")) or state.at
        if kind == "USER_INPUT":
            self._add_input(key, text, as_text(step.get("source")) == "USER_EXPLICIT")
        elif kind == "PLANNER_RESPONSE":
            log.thinking(key, as_text(step.get("thinking")))
            log.reply(key, text)
            state.unanswered = [
                calls.add_call(
                    log,
                    f"{key}-{position}",
                    call.get("name"),
                    _arguments(as_object(call.get("args"))),
                )
                for position, call in enumerate(as_objects(step.get("tool_calls")))
            ]
        elif kind == "CHECKPOINT":
            log.compaction(key, text)
        elif kind == "ERROR_MESSAGE":
            log.notice(key, text or as_text(step.get("error")))
        elif kind in _RESULTS or step.get("source") == "MODEL":
            self._add_result(number, _RESULTS.get(kind, Action.OTHER), text, step)
        elif step.get("source") == "SYSTEM":
            log.injected(key, text)
            task, exit_code = re.search(r"\btask-(\d+)", text), exit_code_in(text)
            if task and exit_code is not None and (call_id := state.running.pop(task[1], None)):
                log.amend_result(call_id, exit_code=exit_code)
        else:
            self._reading.unknown(kind)

    def _add_input(self, key: str, text: str, is_explicit: bool) -> None:
        typed, context = wrappers.inside(text, "USER_REQUEST")
        if is_explicit and context.startswith(
            "<USER_REQUEST>"
        ):  # A long field is cut, closing tag and all.
            typed, context = context.removeprefix("<USER_REQUEST>").strip(), ""
        if model := _MODEL_CHOICE.search(context):
            self._log.facts.model = model[1]
        self._log.prompt(key, typed)
        self._log.injected(key, context)

    def _add_result(self, number: str, action: Action, text: str, step: Json) -> None:
        log, state, status = self._log, self._state, step.get("status")
        if status != "RUNNING" and (running := state.running.pop(number, None)):
            log.amend_result(running, text, exit_code_in(text))
            return
        # A call that was refused has no result, so the kind of tool counts before the order.
        fitting = [
            call for call in state.unanswered if action in (log.called(call)[1], Action.OTHER)
        ]
        unclassified = [call for call in state.unanswered if log.called(call)[1] == Action.OTHER]
        call_id = next(iter(fitting or unclassified), f"step-{number}")
        state.unanswered = [call for call in state.unanswered if call != call_id]
        actions = (action, log.called(call_id)[1])
        exit_code = exit_code_in(text) if Action.SHELL in actions else None
        if status == "RUNNING":
            state.running[number] = call_id
            text = "\n".join(filter(None, [text, self._reading.include(f"task-{number}.log")]))
        if Action.DELEGATE in actions:
            name_children(log, call_id, text)
        text = text or as_text(step.get("error"))
        stated = Outcome.UNKNOWN if status == "RUNNING" else calls.stop_of(status)
        log.result(call_id, text, exit_code, status in ("ERROR", "CANCELED"), outcome=stated)


def _arguments(arguments: Json) -> Json:
    """A call's arguments, decoded.

    The shorter transcript encodes each value a second time, and may then cut it.
    """
    values = list(arguments.values())
    is_encoded = all(_JSON_START.match(as_text(value)) for value in values) and any(
        one[0] == '"' for one in values
    )
    return {name: _decoded(value) for name, value in arguments.items()} if is_encoded else arguments


def _decoded(value: str) -> Any:
    for whole in (value, value.rstrip("\\") + '"'):
        with suppress(BadRecord):
            return decode(whole.encode())[0]
    return value
