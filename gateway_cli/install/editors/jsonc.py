"""JSON with comments and trailing commas, changed by the smallest edit of its text."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from gateway_cli.install.editors.entry import Unexpected
from threadline.system.agent_settings import COMMENT, STRING, parse_json

Address = tuple[str | int, ...]
_GAP = rf"(?:[ \t\r\n]++|{COMMENT})*+"
_SKIP = re.compile(_GAP, re.DOTALL)
_TOKEN = re.compile(rf"{STRING}|{COMMENT}|[\[\]{{}}]", re.DOTALL)
_SCALAR = re.compile(rf"{STRING}|[\w.+-]+", re.DOTALL)
_BLANKS = " \t\r\n"


class _Item(NamedTuple):
    key: str | int
    start: int
    value_start: int
    end: int
    comma: int | None


class _Container(NamedTuple):
    start: int
    close: int
    items: list[_Item]

    def item(self, key: str | int) -> _Item:
        found = [item for item in self.items if item.key == key]
        if len(found) > 1:
            raise Unexpected(f"has the key {key!r} twice")
        return found[0]


@lru_cache(maxsize=4)
def load(text: str) -> Any:
    """The text's value, which is shared and so must not be changed."""
    try:
        return parse_json(text)
    except (ValueError, RecursionError) as error:
        raise Unexpected(f"is not valid JSON: {error}") from None


def get(text: str, address: Address, kind: type = object) -> Any:
    """The value at an address.

    None when it is missing. A value of another kind, there or on the way, is refused.
    """
    value = load(text)
    for depth, key in enumerate(address):
        _expect(value, list if isinstance(key, int) else dict, address[:depth])
        if isinstance(key, str) and key not in value:
            return None
        value = value[key]
    _expect(value, kind, address)
    return value


def put(text: str, address: Address, value: Any) -> str:
    """Set an object's key, making the objects above it."""
    if _skip(text, 0) == len(text):
        text += "\n{}\n" if text and not text.endswith("\n") else "{}\n"
    *above, key = address
    parent = get(text, tuple(above), dict)
    if parent is None:
        return put(text, tuple(above), {key: value})
    container = _container(text, tuple(above))
    if key not in parent:
        return _insert(text, container, f"{json.dumps(key, ensure_ascii=False)}: ", value)
    if parent[key] == value:
        return text
    item = container.item(key)
    spread = "\n" in text[item.value_start : item.end]
    return (
        text[: item.value_start]
        + _render(text, value, _indent(text, item.start), spread)
        + text[item.end :]
    )


def append(text: str, address: Address, value: Any) -> str:
    if get(text, address, list) is None:
        return put(text, address, [value])
    return _insert(text, _container(text, address), "", value)


def delete(text: str, address: Address) -> str:
    container = _container(text, address[:-1])
    item = container.item(address[-1])
    before, after = text[: item.start], text[item.end :]
    if item.comma is not None:
        after = text[item.end : item.comma] + text[item.comma + 1 :]
    elif len(container.items) > 1 and (comma := container.items[-2].comma) is not None:
        before = before[:comma] + before[comma + 1 :]
    trimmed = before.rstrip(_BLANKS)
    if len(trimmed) == container.start + 1 and after.lstrip(_BLANKS)[0] in "]}":
        return trimmed + after.lstrip(_BLANKS)
    # What follows must not be drawn up into a comment that ends the line above.
    if "\n" in before[len(trimmed) :] and not after.lstrip(" \t").startswith(("\r", "\n")):
        return before + after.lstrip(" \t")
    return trimmed + after


def prune(text: str, address: Address, original: str) -> str:
    """Delete this container and those above it while they are empty, unless the
    original had them.
    """
    while address and get(text, address) in ({}, []) and get(original, address) is None:
        container = _container(text, address)
        if text[container.start + 1 : container.close].strip():
            break
        text, address = delete(text, address), address[:-1]
    return text


def _expect(value: Any, kind: type, address: Address) -> None:
    if not isinstance(value, kind):
        where = f"at `{'.'.join(map(str, address))}`" if address else "at the top"
        raise Unexpected(f"should have {'a list' if kind is list else 'an object'} {where}")


def _skip(text: str, at: int) -> int:
    gap = _SKIP.match(text, at)
    return gap.end() if gap else at


def _container(text: str, address: Address) -> _Container:
    """The object or list at an address. The text is known to parse."""
    container = _scan(text, _skip(text, 0))
    for key in address:
        container = _scan(text, container.item(key).value_start)
    return container


def _scan(text: str, start: int) -> _Container:
    items: list[_Item] = []
    at = _skip(text, start + 1)
    while text[at] not in "]}":
        key: str | int = len(items)
        value_start = at
        if text[start] == "{":
            key_end = _value_end(text, at)
            key = json.loads(text[at:key_end])
            value_start = _skip(text, _skip(text, key_end) + 1)
        end = _value_end(text, value_start)
        following = _skip(text, end)
        comma = following if text[following] == "," else None
        items.append(_Item(key, at, value_start, end, comma))
        at = following if comma is None else _skip(text, comma + 1)
    return _Container(start, at, items)


def _value_end(text: str, start: int) -> int:
    scalar = _SCALAR.match(text, start)
    return scalar.end() if scalar else next(_closings(text, start))


def _closings(text: str, start: int) -> Iterator[int]:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if not depth:
            yield token.end()


def _insert(text: str, container: _Container, label: str, value: Any) -> str:
    last = container.items[-1] if container.items else None
    if last and text[text.rfind("\n", 0, last.start) + 1 : last.start].strip():
        return f"{text[: last.end]}, {label}{_render(text, value, '', False)}{text[last.end :]}"
    outer = _indent(text, container.start)
    indent = _indent(text, last.start) if last else outer + _step(text)
    new = f"\n{indent}{label}{_render(text, value, indent, True)}"
    # After any comments, which stay with what they describe.
    at = len(text[: container.close].rstrip(_BLANKS))
    if line_end := re.match(r"[ \t]*(?=\r?\n)", text[at : container.close]):
        at += line_end.end()
    if last is None:
        return (
            text[:at]
            + new
            + ("" if "\n" in text[at : container.close] else f"\n{outer}")
            + text[at:]
        )
    if last.comma is not None:
        return f"{text[:at]}{new},{text[at:]}"
    return f"{text[: last.end]},{text[last.end : at]}{new}{text[at:]}"


def _render(text: str, value: Any, indent: str, spread: bool) -> str:
    return json.dumps(value, ensure_ascii=False, indent=_step(text) if spread else None).replace(
        "\n", f"\n{indent}"
    )


def _indent(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _step(text: str) -> str:
    first = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    return first[1] if first else "  "
