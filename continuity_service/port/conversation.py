"""A conversation in the one shape that every vendor's API accepts.

Its types leave no room for an unpaired call.
"""

from dataclasses import dataclass, field
from typing import Any

NO_PROMPT = "(The conversation is taken up here.)"
NOTED = "Noted."
NO_ANSWER = "(No reply was recorded.)"


@dataclass(slots=True)
class Call:
    """A tool call with its result.

    `id` and `name` are valid for every API, and `output` is never empty.
    """

    id: str
    name: str
    arguments: dict[str, Any]
    output: str = ""
    failed: bool = False
    exit_code: int | None = None
    preface: str = ""
    """What the agent said just before it. It may be empty."""
    source: tuple[str, str] = ("", "")
    """The session and the call id under which the archive has the whole payload."""

    def as_text(self) -> str:
        """The call and its result as text. For an agent or a model that is given no tool calls."""
        given = "\n".join(f"{name}: {value}" for name, value in self.arguments.items())
        parts = [
            self.preface,
            f"[Called {self.name}]\n{given}".strip(),
            f"[It returned]\n{self.output}",
        ]
        return "\n\n".join(filter(None, parts))


@dataclass(slots=True)
class Turn:
    """Once prepared, neither `prompt` nor `answer` is empty."""

    prompt: str
    calls: list[Call] = field(default_factory=list)
    answer: str = ""
    is_summary: bool = False
    """The prompt is a compaction's summary of the turns before it."""

    def as_text(self) -> str:
        return "\n\n".join([*(call.as_text() for call in self.calls), self.answer])
