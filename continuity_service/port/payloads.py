"""Shortens what a tool was given or gave back.

Each cut names the command that prints the original.
"""

import re
import shlex
from typing import Any

from continuity_service.port.conversation import Call
from threadline.text import each_text

# Below this, a payload costs little more than its marker.
BULKY = 600
_MARKER = re.compile(r"\n?\[([\d,]+) characters pruned; threadline cat [^\n]*\]\n?")


def cut(text: str, most: int, session: str, call_id: str, is_input: bool = False) -> str:
    """Shorten a payload, and say how to get it back.

    The two ends stay: a command's error comes last.
    """
    if len(text) <= max(most, BULKY):
        return text
    # A second cut must not leave a piece of the first one's marker.
    earlier = sum(int(number.replace(",", "")) for number in _MARKER.findall(text))
    text = _MARKER.sub("\n", text)
    half = min(most, len(text)) // 2
    command = shlex.join(["threadline", "cat", session, call_id])
    if is_input:
        command += " --input"
    marker = f"[{earlier + len(text) - 2 * half:,} characters pruned; {command}]"
    return "\n".join(filter(None, [text[:half], marker, text[len(text) - half :]]))


def cut_input(value: Any, most: int, session: str, call_id: str) -> Any:
    return each_text(value, lambda text: cut(text, most, session, call_id, is_input=True))


def shorten(call: Call, most: int) -> bool:
    before = call.output, call.arguments
    call.output = cut(call.output, most, *call.source)
    call.arguments = cut_input(call.arguments, most, *call.source)
    return (call.output, call.arguments) != before
