"""Keeps a restored Claude Code session resumable after a scrub has changed its thinking.

Thinking is signed, and the API refuses a request in which it was edited.
"""

import json
from collections.abc import Iterable, Iterator

from threadline.redaction.scrubbed import MARK

_STAND_IN = {"type": "text", "text": "[Thinking that held a secret is left out.]"}


def without_scrubbed(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """A transcript in which such thinking is replaced. Every other line stays as it is."""
    unfinished = b""
    for block in blocks:
        *lines, unfinished = (unfinished + block).split(b"\n")
        yield b"".join(_line(line) + b"\n" for line in lines)
    yield _line(unfinished)


def _line(line: bytes) -> bytes:
    if MARK.encode() not in line or b'"signature"' not in line:
        return line
    try:
        record = json.loads(line)
        content = record["message"]["content"]
        kept = [_STAND_IN if MARK in block.get("thinking", "") else block for block in content]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return line
    if kept == content:
        return line
    record["message"]["content"] = kept
    return json.dumps(record, separators=(",", ":")).encode()
