"""The tool calls of one reply in a VS Code chat.

Each is there twice, under different ids: as it was shown, and with its real arguments and output
once the reply ends.
"""

from typing import Any

from ingest_worker.provider_kit import calls, tools
from ingest_worker.provider_kit.json_values import (
    Json,
    as_integer,
    as_list,
    as_object,
    as_objects,
    as_text,
    embedded_json,
)
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.providers.formats.wrappers import local_path
from threadline.model import Action, Edit

# The names under which the editor shows a tool, where the shared table does not know them.
_SHOWN_AS = {
    **dict.fromkeys(
        ("replaceString", "multiReplaceString", "insertEdit", "editFile_internal"), Action.EDIT
    ),
    **dict.fromkeys(("findFiles", "findTextInFiles"), Action.SEARCH),
    "fetchWebPage_internal": Action.WEB,
}


class Tools:
    def __init__(self, log: SessionLog, request_id: str, items: list[Json], metadata: Json) -> None:
        self._log, self._request_id = log, request_id
        # An invocation is written again as it goes on.
        self._shown = {
            call_id_of(item): item
            for item in items
            if item.get("kind") == "toolInvocationSerialized"
        }
        self._results = as_object(metadata.get("toolCallResults"))
        rounds = as_objects(metadata.get("toolCallRounds"))
        self._unshown = [call for one in rounds for call in as_objects(one.get("toolCalls"))]
        self._real: dict[str, Json] = {}
        self._pair()
        self._edited = {
            path
            for call in (*self._real.values(), *self._unshown)
            for path in self._edited_by(call)
        }

    def add(self, item: Json) -> None:
        if item["kind"] == "textEditGroup":
            self._add_edit(item)
        elif shown := self._shown.pop(call_id_of(item), None):
            self._add_call(call_id_of(shown), shown, self._real.get(call_id_of(shown), {}))
            self.add_unshown()

    def add_unshown(self) -> None:
        """Add the calls that the chat did not show.

        The calls that were never shown go after the last that was.
        """
        if not self._shown:
            for call in self._unshown:
                self._add_call(as_text(call.get("id")), {}, call)
            self._unshown = []

    def _pair(self) -> None:
        """Match the calls that were shown with those that the model made.

        By id where one holds the other, and the rest in order among the calls of one kind.
        """
        own = {
            key: shown
            for key, shown in self._shown.items()
            if not shown.get("subAgentInvocationId")
        }
        for by_id in (True, False):
            for key, shown in own.items():
                if key in self._real:
                    continue
                for call in self._unshown:
                    is_same_id = as_text(call.get("id")).partition("__vscode-")[0] == key
                    if (
                        is_same_id
                        if by_id
                        else calls.action_of(as_text(call.get("name"))) == _action(shown)
                    ):
                        self._real[key] = call
                        self._unshown.remove(call)
                        break

    def _edited_by(self, call: Json) -> list[str]:
        return [self._log.absolute(edit.path) for edit in _edits(call)]

    def _add_call(self, call_id: str, shown: Json, real: Json) -> None:
        log, specific = self._log, as_object(shown.get("toolSpecificData"))
        details = as_object(shown.get("resultDetails"))
        name = as_text(real.get("name") or shown.get("toolId"))
        if edits := _edits(real):
            arguments = embedded_json(real.get("arguments"))
            log.call(
                call_id,
                name,
                Action.EDIT,
                arguments,
                paths=[edit.path for edit in edits],
                edits=edits,
            )
        elif real:
            call_id = calls.add_call(log, call_id, name, real.get("arguments"))
        else:
            call_id = calls.add_call(log, call_id, name, _shown_arguments(shown), _action(shown))
        output = self._results.get(as_text(real.get("id")))
        text = plain_text(output or specific.get("terminalCommandOutput") or details.get("output"))
        exit_code = as_integer(as_object(specific.get("terminalCommandState")).get("exitCode"))
        if text or exit_code is not None or shown.get("isComplete"):
            text = text or plain_text(shown.get("pastTenseMessage"))
            calls.add_result(log, call_id, text, exit_code, bool(details.get("isError")))

    def _add_edit(self, group: Json) -> None:
        """An edit that no call accounts for. Only its new text is recorded."""
        log, path = self._log, path_of(group.get("uri"))
        if not path or log.absolute(path) in self._edited:
            return
        steps = [step for batch in as_list(group.get("edits")) for step in as_objects(batch)]
        diff = "\n".join(
            filter(None, (tools.replacement_diff("", as_text(step.get("text"))) for step in steps))
        )
        call_id = f"{self._request_id}:{path}"
        log.call(call_id, "edit", Action.EDIT, {"path": path}, paths=[path])
        log.result(call_id, "", edits=[Edit(path, "update", diff)])


def path_of(value: Any) -> str:
    """The path that a value names.

    From a URI as text or as an object, or from a location that holds one.
    """
    uri = as_object(value).get("uri") or value
    if isinstance(uri, dict):
        path = as_text(uri.get("path"))
        return (path[1].upper() + path[2:]).replace("/", "\\") if path[2:3] == ":" else path
    return local_path(as_text(uri))


def plain_text(value: Any) -> str:
    """The text in a string, a Markdown value, or a tree of prompt elements."""
    if isinstance(value, list):
        return "".join(map(plain_text, value))
    if isinstance(value, dict):
        inner = next(
            (
                value[key]
                for key in ("text", "value", "node", "children", "content")
                if key in value
            ),
            None,
        )
        text = plain_text(inner)
        return f"\n{text}" if value.get("lineBreakBefore") else text
    return as_text(value)


def call_id_of(shown: Json) -> str:
    return as_text(shown.get("toolCallId")).partition("__vscode-")[0]


def _action(shown: Json) -> Action:
    name = as_text(shown.get("toolId")).removeprefix("copilot_").removeprefix("vscode_")
    return _SHOWN_AS.get(name) or calls.action_of(name)


def _edits(call: Json) -> list[Edit]:
    name, arguments = as_text(call.get("name")), embedded_json(call.get("arguments"))
    if calls.action_of(name) != Action.EDIT:
        return []
    steps = as_objects(as_object(arguments).get("replacements")) or [arguments]
    return [edit for step in steps for edit in calls.asked_edits(name, step)]


def _shown_arguments(shown: Json) -> Any:
    specific, message = as_object(shown.get("toolSpecificData")), shown.get("invocationMessage")
    if command := as_object(specific.get("commandLine")).get("original") or specific.get("command"):
        return {"command": command}
    if "todoList" in specific:
        return {"todoList": specific["todoList"]}
    paths = [*map(path_of, as_object(as_object(message).get("uris")).values())]
    return as_object(shown.get("resultDetails")).get("input") or {
        "description": plain_text(message),
        "paths": paths,
    }
