"""The MCP server's entry in dsh's YAML patch list.

The list is parsed only to find our item, and every other byte stays, `!!js` tags among them. Ours
is written as one line of JSON, which is YAML too.
"""

import json
from itertools import pairwise
from typing import Any

from gateway_cli.install.editors.entry import NAME, Unexpected
from gateway_cli.install.editors.servers import Server

_ID = f"mcp-{NAME}"
_NOT_A_LIST = "should be one YAML list, with each item's dash at the start of a line"


class PatchListServer(Server):
    def added(self, text: str) -> str:
        if self.state(text) == "installed":
            return text
        if span := _our_span(text):
            patch = _our_patch(text[span])
            patch["config"].update(self._command(text))
            return text[: span.start] + _line(patch) + text[span.stop :]
        if ("serverName", NAME) in pairwise(_scalars(text)):
            raise Unexpected(f"has an MCP server named {NAME} that was written by hand")
        config = {"serverName": NAME, "transport": "stdio", **self._command(text)}
        line = _line({"id": _ID, "name": "@deepseek-ai/dsh-mcp-client", "config": config})
        text = _without_empty_list(text)
        if text and not text.endswith("\n"):
            text += "\n"
        try:
            _our_span(text + line)
        except Unexpected:
            raise Unexpected(_NOT_A_LIST) from None
        return text + line

    def removed(self, text: str, original: str) -> str:
        span = _our_span(text)
        if not span or not self.calls(text):
            return text
        rest = text[: span.start] + text[span.stop :]
        # Comments alone are not a list.
        return f"{rest}[]\n" if rest and _list(rest) is None else rest

    def _current(self, text: str) -> dict[str, Any] | None:
        span = _our_span(text)
        return _our_patch(text[span])["config"] if span else None


def _line(patch: dict[str, Any]) -> str:
    return f"- insert: {json.dumps([patch], ensure_ascii=False)}\n"


def _list(text: str) -> Any:
    """The file's list as a node, with its tags unresolved. None when the file has no value."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        node = YAML().compose(text)
    except (YAMLError, RecursionError) as error:
        raise Unexpected(f"is not valid YAML: {' '.join(str(error).split())}") from None
    if node is None or (node.id == "scalar" and not node.value):
        return None
    if node.id != "sequence" or (node.value and (node.flow_style or node.start_mark.column)):
        raise Unexpected(_NOT_A_LIST)
    return node


def _scalars(text: str) -> list[str | None]:
    """Every key and value in order, with None where a collection starts or ends."""
    from ruamel.yaml import YAML

    return [getattr(event, "value", None) for event in YAML().parse(text)]


def _without_empty_list(text: str) -> str:
    node = _list(text)
    if node is None or node.value:
        return text
    return text[: node.start_mark.index] + text[node.end_mark.index :].lstrip(" \t").removeprefix(
        "\n"
    )


def _our_span(text: str) -> slice | None:
    """The whole lines of the item that inserts our server."""
    node = _list(text)
    if node is None:
        return None
    for item in node.value:
        inserted = _member(item, "insert")
        if inserted is None or inserted.id != "sequence":
            continue
        ids = [_member(patch, "id") for patch in inserted.value]
        if any(one is not None and one.value == _ID for one in ids):
            start = text.rfind("\n-", 0, item.start_mark.index) + 1
            return slice(start, text.find("\n", _end(item) - 1) + 1 or len(text))
    return None


def _member(node: Any, key: str) -> Any:
    if node.id != "mapping":
        return None
    return next((value for name, value in node.value if name.value == key), None)


def _end(node: Any) -> int:
    """Where a node's last value ends. A block's own end lies after the comments that follow it."""
    if node.id == "scalar" or node.flow_style:
        return int(node.end_mark.index)
    return _end(node.value[-1][1] if node.id == "mapping" else node.value[-1])


def _our_patch(item: str) -> dict[str, Any]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        [written] = YAML(typ="safe", pure=True).load(item)
        [[patch]] = json.loads(json.dumps(written)).values()
        return {**patch, "config": {**patch["config"]}}
    except (YAMLError, ValueError, KeyError, TypeError):
        raise Unexpected(f"has an entry {_ID} that was changed by hand") from None
