"""Finds the parts of JSON that is too large to decode at once."""

import re
from collections.abc import Iterator
from mmap import mmap

from ingest_worker.provider_kit.json_values import BadRecord

_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|' + _STRING + rb")*+([\[\]{}])", re.DOTALL)
_TOKEN = re.compile(rb"(" + _STRING + rb')(\s*:)?|[\[\]{}]|"', re.DOTALL)


def objects_in_array(data: bytes | mmap, start: int) -> Iterator[tuple[int, int]]:
    """The spans of the objects in the array whose `[` is at `start`.

    A cut-off array raises at its end.
    """
    depth, opened, at = 0, 0, start + 1
    while match := _TO_BRACKET.match(data, at):
        at = match.end()
        if match[1] in b"[{":
            opened = opened if depth else at - 1
            depth += 1
        elif not depth:
            return
        elif not (depth := depth - 1) and match[1] == b"}":
            yield opened, at
    raise BadRecord("the JSON is cut off")


def first_keys(head: bytes) -> set[str]:
    """The keys of the first object, as far as `head` goes."""
    keys, depth = set(), 0
    for token in _TOKEN.finditer(head, max(head.find(b"{"), 0)):
        if token[2] and depth == 1:
            keys.add(token[1][1:-1].decode("utf-8", "replace"))
        elif not token[1]:
            depth += 1 if token[0] in b"[{" else -1
            if depth <= 0 or token[0] == b'"':
                break
    return keys
