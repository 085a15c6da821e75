"""The MCP server's entry in a TOML file."""

import re
import tomllib
from contextlib import suppress
from typing import Any

from gateway_cli.install.editors.entry import NAME, Unexpected
from gateway_cli.install.editors.servers import Server

_TABLE = "mcp_servers"
# Our table or one beneath it, up to its last key. tomlkit would also take the comments above the
# next table.
_OUR_LINES = re.compile(
    rf"(?:^\n)?^[ \t]*\[{_TABLE}\.{NAME}(?:\.[^\]\n]+)?\].*\n?(?:(?:[ \t]*(?:#.*)?\n)*[ \t]*"
    r"[^\s#\[].*\n?)*",
    re.MULTILINE,
)


def load(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Unexpected(f"is not valid TOML: {error}") from None


class TomlServer(Server):
    def added(self, text: str) -> str:
        if self.state(text) == "installed":
            return text
        import tomlkit

        command = self._command(text)
        document: Any = tomlkit.parse(text)
        if self._current(text) is not None:
            document[_TABLE][NAME].update(command)
            return _checked(tomlkit.dumps(document), text)
        gap = ""
        if text:
            gap = "\n" if text.endswith("\n") else "\n\n"
        with suppress(Unexpected):
            return _checked(text + gap + tomlkit.dumps({_TABLE: {NAME: command}}), text)
        # An inline table cannot be added to from further down.
        inline = tomlkit.inline_table()
        inline.update(command)
        document[_TABLE][NAME] = inline
        return _checked(tomlkit.dumps(document), text)

    def removed(self, text: str, original: str) -> str:
        if not self.calls(text):
            return text
        with suppress(Unexpected):
            if self._current(shorter := _checked(_OUR_LINES.sub("", text), text)) is None:
                return shorter
        import tomlkit

        document: Any = tomlkit.parse(text)
        del document[_TABLE][NAME]
        return _checked(tomlkit.dumps(document), text)

    def _current(self, text: str) -> dict[str, Any] | None:
        servers = load(text).get(_TABLE, {})
        if not (isinstance(servers, dict) and isinstance(servers.get(NAME, {}), dict)):
            raise Unexpected(f"should have a table of tables at `{_TABLE}`")
        return servers.get(NAME)


def _checked(new: str, old: str) -> str:
    with suppress(Unexpected):
        if _others(new) == _others(old):
            return new
    raise Unexpected(f"has `{_TABLE}` in a form that cannot be edited safely")


def _others(text: str) -> str:
    document = load(text)
    servers = document.pop(_TABLE, {})
    servers.pop(NAME, None)
    # As text, since TOML's nan does not equal itself.
    return repr((document, servers))
