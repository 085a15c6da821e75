"""The MCP server's entry in dsh's YAML patch list.

The list may hold `!!js` tags, which no YAML library keeps, so ours is one line of JSON and the rest
is not parsed.
"""

import json
import re
from typing import Any

from gateway_cli.install.editors.entry import NAME, Unexpected
from gateway_cli.install.editors.servers import Server

_ID = f"mcp-{NAME}"
_OUR_LINE = re.compile(rf'^- insert: (\[\{{"id": "{_ID}".*\])[ \t\r]*(?:\n|\Z)', re.MULTILINE)
_EMPTY_LIST = re.compile(r"^\[ *\][ \t]*\r?(?:\n|\Z)|^\[ *\][ \t]*(?=#)", re.MULTILINE)


class PatchListServer(Server):
    def added(self, text: str) -> str:
        if self.state(text) == "installed":
            return text
        if found := _OUR_LINE.search(text):
            patch = json.loads(found[1])
            patch[0]["config"].update(self._command(text))
            return (
                text[: found.start(1)]
                + json.dumps(patch, ensure_ascii=False)
                + text[found.end(1) :]
            )
        lines = _content(text)
        if len(lines) == 1 and _EMPTY_LIST.match(lines[0]):
            text = _EMPTY_LIST.sub("", text)
        elif lines and not (
            lines[0][0] == "-" and all(re.match(r"-(\s|$)| ", line) for line in lines)
        ):
            raise Unexpected(
                "should be one YAML list, with each item's dash at the start of a line"
            )
        if any(re.search(rf"\bserverName\W+{NAME}(?![\w-])", line) for line in lines):
            raise Unexpected(f"has an MCP server named {NAME} that was written by hand")
        config = {"serverName": NAME, "transport": "stdio", **self._command(text)}
        patch = [{"id": _ID, "name": "@deepseek-ai/dsh-mcp-client", "config": config}]
        gap = "\n" if text and not text.endswith("\n") else ""
        return f"{text}{gap}- insert: {json.dumps(patch, ensure_ascii=False)}\n"

    def removed(self, text: str, original: str) -> str:
        if not self.calls(text):
            return text
        rest = _OUR_LINE.sub("", text)
        # Comments alone are not a list.
        return rest if _content(rest) or not rest else f"{rest}[]\n"

    def _current(self, text: str) -> dict[str, Any] | None:
        if not (found := _OUR_LINE.search(text)):
            return None
        try:
            (patch,) = json.loads(found[1])
            return {**patch["config"]}
        except (ValueError, KeyError, TypeError):
            raise Unexpected(f"has an entry {_ID} that was changed by hand") from None


def _content(text: str) -> list[str]:
    lines = [
        line.rstrip()
        for line in text.split("\n")
        if line.strip() and not line.lstrip().startswith("#")
    ]
    return lines[1:] if lines[:1] == ["---"] else lines
