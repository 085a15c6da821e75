"""Hooks in a TOML file, in groups under `hooks.EVENT`.

Tables are edited as text, since tomlkit would move them and drop the comments near them. It serves
for inline ones.
"""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gateway_cli.install.editors import jsonc
from gateway_cli.install.editors.entry import Entry, Unexpected
from gateway_cli.install.editors.hooks import Hook, JsonHooks
from gateway_cli.install.editors.toml_server import load
from gateway_cli.install.program import Call

Document = dict[str, Any]
# The header of a group or a handler, and the lines up to its last key.
_TABLE = re.compile(
    r"(?:^\n)?^[ \t]*\[\[hooks\.(?P<event>\w+)(?P<handler>\.hooks)?\]\].*\n?"
    r"(?:(?:[ \t]*(?:#.*)?\n)*[ \t]*[^\s#\[].*\n?)*",
    re.MULTILINE,
)
_COMMAND_LINE = re.compile(r"^([ \t]*)command[ \t]*=.*", re.MULTILINE)


class TomlHooks(Entry):
    """Our hooks in a TOML file. As in JSON, ours go last and are updated where they stand."""

    def __init__(self, path: Path, hooks: Sequence[Hook]) -> None:
        self.path, self._hooks = path, hooks

    def state(self, text: str) -> str:
        return JsonHooks(self.path, self._hooks).state(self.as_json(text))

    def calls(self, text: str) -> list[Call]:
        return JsonHooks(self.path, self._hooks).calls(self.as_json(text))

    def addresses(self, text: str) -> list[jsonc.Address]:
        return JsonHooks(self.path, self._hooks).addresses(self.as_json(text))

    def as_json(self, text: str) -> str:
        return json.dumps({"hooks": load(text).get("hooks", {})}, default=str)

    def added(self, text: str) -> str:
        for hook in self._hooks:
            found = JsonHooks(self.path, [hook]).addresses(self.as_json(text))
            if not found:
                text = _appended(text, hook)
                continue
            text = _with_command(text, found[0], hook.handler["command"])
            for address in reversed(found[1:]):
                text = _without(text, address)
        return text

    def removed(self, text: str, original: str) -> str:
        for address in reversed(self.addresses(text)):
            text = _without(text, address)
        return text


def _appended(text: str, hook: Hook) -> str:
    import tomlkit

    event = hook.at[1]

    def change(document: Document) -> None:
        document.setdefault("hooks", {}).setdefault(event, []).append({"hooks": [hook.handler]})

    if text and not text.endswith("\n"):
        text += "\n"
    tables = f"\n[[hooks.{event}]]\n[[hooks.{event}.hooks]]\n{tomlkit.dumps(hook.handler)}"
    return _checked(text, text + tables, change)


def _with_command(text: str, address: jsonc.Address, command: str) -> str:
    import tomlkit

    _, event, group, _, handler = address

    def change(document: Document) -> None:
        document["hooks"][event][group]["hooks"][handler]["command"] = command

    if load(text)["hooks"][event][group]["hooks"][handler]["command"] == command:
        return text
    edited = text
    tables = _tables(text, address)
    if tables:
        own = tables[-1]
        line = f"command = {tomlkit.string(command).as_string()}"
        edited = (
            text[: own.start()]
            + _COMMAND_LINE.sub(lambda old: old[1] + line, own[0])
            + text[own.end() :]
        )
    return _checked(text, edited, change)


def _without(text: str, address: jsonc.Address) -> str:
    _, event, group, _, handler = address
    is_alone = len(load(text)["hooks"][event][group]["hooks"]) == 1

    def change(document: Document) -> None:
        groups = document["hooks"][event]
        if is_alone:
            del groups[group]
        else:
            del groups[group]["hooks"][handler]
        if not groups:
            del document["hooks"][event]

    edited = text
    tables = _tables(text, address)
    for table in reversed(tables if is_alone else tables[1:]):
        edited = edited[: table.start()] + edited[table.end() :]
    return _checked(text, edited, change)


def _tables(text: str, address: jsonc.Address) -> list[re.Match[str]]:
    """A handler's group and the handler itself, as far as they are written with headers."""
    _, event, group, _, handler = address
    groups: list[list[re.Match[str]]] = []
    for table in _TABLE.finditer(text):
        if table["event"] != event:
            continue
        if not table["handler"]:
            groups.append([table])
        elif groups:
            groups[-1].append(table)
    if int(group) >= len(groups):
        return []
    header, *handlers = groups[int(group)]
    return [header, *handlers[int(handler) : int(handler) + 1]]


def _checked(text: str, edited: str, change: Callable[[Document], None]) -> str:
    """The edited text if it differs by just that change, and otherwise tomlkit's, if that does."""
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    expected = load(text)
    change(expected)
    with suppress(Unexpected):
        if _meaning(load(edited)) == _meaning(expected):
            return edited
    with suppress(TOMLKitError, ValueError):
        document = tomlkit.parse(text)
        change(document)
        edited = tomlkit.dumps(document)
        if _meaning(load(edited)) == _meaning(expected):
            return edited
    raise Unexpected("has `hooks` in a form that cannot be edited safely")


def _meaning(document: Document) -> str:
    # As text, since TOML's nan does not equal itself. An empty `hooks` means the same as none.
    return json.dumps({"hooks": {}, **document}, sort_keys=True, default=str)
