"""What an agent went on to use that it had already seen, and the plain texts that a handoff is
compared with.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence

from benchmarks.handoff.cuts import Cut, Event
from threadline.model import Kind
from threadline.system.shell_commands import work_of
from threadline.tokens import estimate

KINDS = ("files", "commands", "identifiers")
_FILE = re.compile(r"(?<=/)[\w.-]+\.[a-z]{1,5}\b(?![/.])")
_IDENTIFIER = re.compile(
    r"\b(?:[A-Za-z][a-z0-9]+(?:[A-Z][a-z0-9]+)+|[A-Za-z][A-Za-z0-9]+(?:_[A-Za-z0-9]+)+)\b"
)
_COMMAND_WORDS = 3
_PROMPT_TOKENS = 60


def needs(cut: Cut) -> dict[str, set[str]]:
    used: dict[str, set[str]] = {kind: set() for kind in KINDS}
    for call in cut.next_calls:
        if not (tool := call.body.tool):
            continue
        used["files"].update(
            _FILE.findall(" ".join([tool.command, *(f"/{path}" for path in tool.paths)]))
        )
        used["commands"].update(
            " ".join(one.words[:_COMMAND_WORDS]) for one in work_of(tool.command)
        )
        used["identifiers"].update(_IDENTIFIER.findall(call.body.text))
    seen = "\n".join(map(_line, cut.before))
    return {kind: {name for name in names if name in seen} for kind, names in used.items()}


def baselines(before: Sequence[Event], budget: int) -> dict[str, str]:
    talk = [event for event in before if event.is_prompt or event.row["kind"] == Kind.ASSISTANT]
    prompts = "\n".join(_start(_line(event), _PROMPT_TOKENS) for event in talk if event.is_prompt)
    prompts = _end(prompts, budget * 2 // 5)
    conversation = "\n".join(map(_line, talk))
    return {
        "end of the conversation": _end(conversation, budget),
        "prompts, then that end": prompts + _end(conversation, budget - estimate(prompts)),
        "end, with tool output": _end("\n".join(map(_line, before)), budget),
    }


def _line(event: Event) -> str:
    tool = event.body.tool
    return " ".join([*(tool.paths if tool else []), event.body.text])


def _start(text: str, budget: int) -> str:
    lengths = range(min(len(text), 4 * budget) + 1)
    return text[: bisect_right(lengths, budget, key=lambda length: estimate(text[:length])) - 1]


def _end(text: str, budget: int) -> str:
    lengths = range(min(len(text), 4 * budget) + 1)
    length = (
        bisect_right(lengths, budget, key=lambda length: estimate(text[len(text) - length :])) - 1
    )
    return text[len(text) - length :]
