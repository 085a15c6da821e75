"""The MCP server's entry: what it is in any format, and how it is kept in JSON."""

from abc import abstractmethod
from pathlib import Path
from typing import Any

from gateway_cli.install.editors import jsonc
from gateway_cli.install.editors.entry import NAME, Entry, Unexpected
from gateway_cli.install.program import Call, Program, recognise


class Server(Entry):
    """Our MCP server among those in a settings file.

    Keys and flags that the person added to our entry, such as --read-only, outlive an update.
    """

    def __init__(self, path: Path, program: Program) -> None:
        self.path, self._program = path, program

    @abstractmethod
    def _current(self, text: str) -> dict[str, Any] | None:
        """The entry that has our name."""

    def state(self, text: str) -> str:
        current = self._current(text)
        if current is None:
            return "absent"
        return "installed" if self._command(text).items() <= current.items() else "outdated"

    def calls(self, text: str) -> list[Call]:
        current = self._current(text) or {}
        command = current.get("command")
        arguments = current.get("args", [])
        call = recognise(
            [command, *arguments]
            if isinstance(command, str) and isinstance(arguments, list)
            else command
        )
        return [call] if call and call.arguments[:1] == ["mcp"] else []

    def _words(self, text: str) -> list[str]:
        calls = self.calls(text)
        if not calls and self._current(text) is not None:
            raise Unexpected(f"has an MCP server named {NAME} that runs another command")
        return self._program.words(*(calls[0].arguments if calls else ["mcp"]))

    def _command(self, text: str) -> dict[str, Any]:
        command, *arguments = self._words(text)
        return {"command": command, "args": arguments}


class JsonServer(Server):
    def __init__(
        self, path: Path, program: Program, at: jsonc.Address = ("mcpServers",), **fields: Any
    ) -> None:
        super().__init__(path, program)
        self._address, self._fields = (*at, NAME), fields

    def added(self, text: str) -> str:
        if self._current(text) is None:
            return jsonc.put(text, self._address, {**self._fields, **self._command(text)})
        for key, value in self._command(text).items():
            text = jsonc.put(text, (*self._address, key), value)
        return text

    def removed(self, text: str, original: str) -> str:
        if not self.calls(text):
            return text
        return jsonc.prune(jsonc.delete(text, self._address), self._address[:-1], original)

    def _current(self, text: str) -> dict[str, Any] | None:
        current: dict[str, Any] | None = jsonc.get(text, self._address, dict)
        return current
