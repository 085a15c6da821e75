"""Codex's tool calls. A result is told twice, in either order: as sent to the model,
and as shown.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct, field

from ingest_worker.provider_kit import calls, refusals, tools
from ingest_worker.provider_kit.json_values import (
    Json,
    as_integer,
    as_object,
    as_objects,
    as_text,
    embedded_json,
    shallow,
)
from ingest_worker.provider_kit.session_log import SessionLog, readable_lines
from ingest_worker.providers.codex import results, scripts
from ingest_worker.providers.formats import content
from threadline.model import Action, Attachment, Edit, Outcome

_ACTIONS = {
    name: action
    for action, names in {
        Action.SHELL: "shell shell_command exec_command local_shell container.exec",
        Action.READ: "read_file view_image",
        Action.EDIT: "apply_patch",
        Action.SEARCH: "grep_files list_dir",
        Action.WEB: "web_search web__run",
        Action.DELEGATE: (
            "spawn_agent send_input send_message followup_task wait_agent close_agent resume_agent"
        ),
        Action.PLAN: "update_plan",
    }.items()
    for name in names.split()
}
_APPLIES_PATCH = re.compile(r"(?:^|&&|;|\n)[^\S\n]*+apply_?patch\b")
_NOT_IN_A_SCRIPTS_NAME = re.compile(r"\W")
_CALLS_REMEMBERED = 64


class _Call(Struct, omit_defaults=True):
    command: str = ""
    edits: list[Edit] = field(default_factory=list)
    scripted: bool = False
    """Made through a script, so its events carry another id."""
    result_length: int | None = None
    exit_code: int | None = None
    shown: bool = False
    line: str | None = None
    """The commands that it reports on, for a script or a poll."""
    labels: scripts.Labels = field(default_factory=dict)
    starter: str = ""
    """For a poll: the call that started what it asks after."""
    interrupts: bool = False
    has_failed: bool = False
    """The output so far shows a failure."""


class CallState(Struct):
    recent: dict[str, _Call] = field(default_factory=dict)
    running: dict[str, str] = field(default_factory=dict)
    """The call that started each session or cell."""


class Calls:
    def __init__(self, log: SessionLog, state: CallState) -> None:
        self._log, self._recent, self._running = log, state.recent, state.running

    def call(self, item: Json, fallback_id: str) -> None:
        call_id = as_text(item.get("call_id") or item.get("id")) or fallback_id
        name = as_text(item.get("name")) or as_text(item.get("type")).removesuffix("_call")
        if (namespace := as_text(item.get("namespace"))).startswith("mcp__"):
            name = f"{namespace.removesuffix('__')}__{name}"
        given = next(
            (
                item[key]
                for key in ("arguments", "input", "action", "revised_prompt")
                if key in item
            ),
            None,
        )
        script = given if name == "exec" and isinstance(given, str) else ""
        name, given = (script and scripts.only_call(script)) or (name, embedded_json(given))
        self._add_call(call_id, name, given, script)

    def output(self, item: Json) -> None:
        call_id = as_text(item.get("call_id") or item.get("id"))
        output = item.get("output", item.get("tools"))
        whole = "".join(content.texts(output)) or " ".join(
            as_text(b.get("name")) for b in as_objects(output)
        )
        call = self._recent.get(call_id, _Call())
        result = results.read(whole or as_text(as_object(output).get("content")), call.labels)
        if result.running:
            self._running[result.running] = call.starter or call_id
            if len(self._running) > _CALLS_REMEMBERED:
                del self._running[next(iter(self._running))]
        if call.shown and call.scripted:
            return
        stated = None
        if result.running and call.exit_code is None:
            stated = Outcome.UNKNOWN
        elif call.interrupts and result.exit_code != 0:
            stated = Outcome.INTERRUPTED
        edits = [] if result.failed or result.exit_code or call.shown else call.edits
        media = content.attachments(output)
        outcome = self._answer(
            call_id, result.text, result.exit_code, result.failed, edits, media, stated
        )
        if call.starter and outcome:
            self._report_to_starter(call.starter, result, outcome)

    def command_ended(self, event: Json) -> None:
        command = tools.shell_script(event.get("command"))
        call_id = self._shown_call(
            event, lambda _, call: call.command == command, "exec_command", {"cmd": command}
        )
        streams = as_text(event.get("stdout")) + as_text(event.get("stderr"))
        text = as_text(event.get("aggregated_output")) or streams
        self._answer(
            call_id, text, as_integer(event.get("exit_code")), _failed(event), [], [], _stop(event)
        )
        read = [
            as_text(part.get("path"))
            for part in as_objects(event.get("parsed_cmd"))
            if part.get("type") == "read"
        ]
        self._log.amend_call(call_id, read)

    def patch_ended(self, event: Json) -> None:
        edits = [
            edit
            for path, change in as_object(event.get("changes")).items()
            for edit in _edits(path, change)
        ]
        patch = "".join(
            f"*** {edit.change.title()} File: {edit.path}\n{edit.diff}\n" for edit in edits
        )
        envelope = f"{tools.PATCH_OPENING}\n{patch}*** End Patch"
        call_id = self._shown_call(event, lambda _, call: bool(call.edits), "apply_patch", envelope)
        text = as_text(event.get("stdout")) + as_text(event.get("stderr"))
        self._answer(
            call_id, text, None, _failed(event), [] if _failed(event) else edits, [], _stop(event)
        )

    def mcp_ended(self, event: Json) -> None:
        request = as_object(event.get("invocation")) or event
        outcome = as_object(event.get("result"))
        name = f"mcp__{as_text(request.get('server'))}__{as_text(request.get('tool'))}"
        names = (name, _NOT_IN_A_SCRIPTS_NAME.sub("_", name))
        call_id = self._shown_call(
            event, lambda one, _: self._log.called(one)[0] in names, name, request.get("arguments")
        )
        result = as_object(outcome.get("Ok")) or outcome
        error = as_text(outcome.get("Err") or as_object(event.get("error")).get("message"))
        failed = _failed(event) or bool(error) or result.get("isError") is True
        media = content.attachments(result.get("content"))
        self._answer(call_id, _mcp_text(result) or error, None, failed, [], media, _stop(event))

    def _report_to_starter(self, call_id: str, poll: results.Result, outcome: Outcome) -> None:
        """Give a command its late ending.

        A command that outlasts its call ends in the result of a later one.
        """
        starter = self._recent.get(call_id, _Call())
        if starter.exit_code is not None or (poll.failed and poll.exit_code is None):
            return  # Its end is known, or the poll itself went wrong.
        if outcome == Outcome.FAILED:
            starter.has_failed = True
        elif outcome == Outcome.UNKNOWN or (starter.has_failed and poll.exit_code is None):
            return
        self._log.amend_result(call_id, exit_code=poll.exit_code, outcome=outcome)
        starter.exit_code = poll.exit_code

    def _add_call(self, call_id: str, name: str, given: Any, script: str = "") -> None:
        action, fields = _ACTIONS.get(name, Action.OTHER), as_object(given)
        command, patch = "", ""
        if action == Action.SHELL:
            argv = fields.get("command") or fields.get("cmd")
            command = tools.shell_script(argv)
            if _APPLIES_PATCH.search(command):
                patch = as_text(argv[-1]) if isinstance(argv, list) and argv else command
        elif action == Action.EDIT:
            patch = as_text(fields.get("input") or fields.get("patch") or given)
        edits = tools.patch_edits(patch)
        if folder := as_text(fields.get("workdir")):
            edits = [
                Edit(self._log.absolute(edit.path, folder), edit.change, edit.diff)
                for edit in edits
            ]
        read = (
            [as_text(fields.get("file_path") or fields.get("path"))]
            if action == Action.READ
            else []
        )
        todos = (tools.todos(fields.get("plan")) if action == Action.PLAN else []) or scripts.plan(
            script
        )
        paths = [edit.path for edit in edits] or read
        self._log.call(
            call_id, name, Action.EDIT if edits else action, given, command, paths, todos
        )
        self._recent.pop(call_id, None)
        call = _Call(
            command, edits, scripted=bool(script) and name != "exec", labels=scripts.labels(script)
        )
        if name in ("write_stdin", "wait"):
            self._follow(call, fields, script)
        elif name == "exec":
            call.line = scripts.shell_line(script)
        self._recent[call_id] = call
        if len(self._recent) > _CALLS_REMEMBERED:
            del self._recent[next(iter(self._recent))]

    def _follow(self, poll: _Call, fields: Json, script: str) -> None:
        if "cell_id" in fields:
            asks_after = f"cell {fields['cell_id']}"
        elif session := fields.get("session_id") or scripts.polled_session(script):
            asks_after = f"session {session}"
        else:
            return  # In some versions, `wait` is for sub-agents.
        poll.starter, poll.line = self._running.get(asks_after, ""), ""
        poll.interrupts = (
            fields.get("chars") == "\x03" or "\\u0003" in script or fields.get("terminate") is True
        )
        if starter := self._recent.pop(poll.starter, None):
            self._recent[poll.starter] = starter  # It is remembered for as long as it is polled.
            poll.line = starter.command or starter.line or ""
            if "cell_id" in fields:
                poll.labels = starter.labels

    def _shown_call(
        self, event: Json, fits: Callable[[str, _Call], bool], name: str, given: Any
    ) -> str:
        """The call that an event reports on. One made inside a longer script is added here."""
        call_id = as_text(event.get("call_id") or event.get("id"))
        if call_id not in self._recent:
            waiting = [
                one
                for one, call in self._recent.items()
                if call.scripted and not call.shown and fits(one, call)
            ]
            if waiting:
                call_id = waiting[-1]
            elif self._log.called(call_id)[0]:
                self._recent[call_id] = _Call(result_length=0)
            else:
                self._add_call(call_id, name, given)
        self._recent[call_id].shown = True
        return call_id

    def _answer(
        self,
        call_id: str,
        text: str,
        exit_code: int | None,
        failed: bool,
        edits: list[Edit],
        media: Sequence[Attachment],
        stated: Outcome | None,
    ) -> Outcome | None:
        """Add the result and return its outcome, or complete it: either telling may be the one that
        was cut short.
        """
        call, outcome = self._recent.get(call_id, _Call()), None
        if call.result_length is None:
            outcome = self._log.result(
                call_id,
                text,
                exit_code,
                failed,
                edits,
                media,
                stated,
                line=call.line,
                continues=call.starter,
            )
        else:
            if failed and exit_code is None and not stated:
                stated = refusals.stop_in(text) or Outcome.FAILED
            longer = len(text) > call.result_length
            if longer or edits or stated or exit_code != call.exit_code:
                self._log.amend_result(call_id, text if longer else None, exit_code, edits, stated)
        call.result_length = max(len(text), call.result_length or 0)
        if exit_code is not None:
            call.exit_code = exit_code
        call.edits = []
        return outcome


def _mcp_text(result: Json) -> str:
    """Many servers repeat their structured content as text, and some give only a status there."""
    text, structured = content.text_of(result.get("content")), result.get("structuredContent")
    if not structured or embedded_json(text) == structured:
        return text
    values = list(as_object(structured).values())
    if len(values) == 1 and values[0] in (text, embedded_json(text)):
        return text
    return "\n".join(filter(None, [text, *readable_lines(shallow(structured))]))


def _stop(event: Json) -> Outcome | None:
    return calls.stop_of(event.get("status"))


def _failed(event: Json) -> bool:
    return event.get("success") is False or event.get("status") in ("failed", "declined")


def _edits(path: str, change: Any) -> list[Edit]:
    change = as_object(change)
    kind = tools.CHANGES.get(as_text(change.get("type")), "update")
    if kind != "update":
        return [
            Edit(
                path,
                kind,
                tools.whole_file_diff(
                    as_text(change.get("content")), "+" if kind == "add" else "-"
                ),
            )
        ]
    diff = as_text(change.get("unified_diff")).rstrip("\n")
    if moved := as_text(change.get("move_path")):
        return [Edit(path, "delete"), Edit(moved, "add", diff)]
    return [Edit(path, "update", diff)]
