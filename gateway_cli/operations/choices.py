"""The values of arguments that take one of a few words.

It imports nothing, so that the CLI can build its help from it.
"""

from enum import StrEnum
from typing import Literal, get_args

EventKind = Literal[
    "user", "assistant", "thinking", "tool_call", "tool_result", "compaction", "system"
]
EventOrigin = Literal["human", "agent", "injected", "unknown"]
TaskState = Literal["open", "claimed", "proposed", "landed", "dropped"]

EVENT_KINDS: tuple[str, ...] = get_args(EventKind)
EVENT_ORIGINS: tuple[str, ...] = get_args(EventOrigin)
TASK_STATES: tuple[str, ...] = get_args(TaskState)
# What a request's field can hold.
LARGEST_NUMBER = 2**31 - 1


class ExportFormat(StrEnum):
    md = "md"
    json = "json"
    opensession = "opensession"


class BriefFormat(StrEnum):
    text = "text"
    md = "md"


class PackForm(StrEnum):
    digest = "digest"
    system = "system"
    session = "session"


class Database(StrEnum):
    history = "history"
    work = "work"
