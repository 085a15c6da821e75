"""The places where one chat may be, and what they have in common."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta, timezone
from enum import StrEnum
from typing import Any

from ingest_worker.provider_kit.json_values import as_text, as_time
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.providers.formats import content, wrappers

_PLACEHOLDERS = ("default", "New Agent", "New Chat", "New chat", "New Composer")
_CONTEXT_TAGS = (
    "user_info",
    "rules",
    "git_status",
    "agent_skills",
    "attached_files",
    "system_reminder",
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# Such as "Monday, Mar 2, 2026, 9:05 AM (UTC+5:30)". strptime would expect the names in this
# machine's language.
_TIMESTAMP = re.compile(
    r"\b(\w{3})\w* (\d+), (\d{4}),? (\d+):(\d\d)\s([AP])M \(UTC(?:([+-])(\d+)(?::(\d\d))?)?\)"
)


class Store(StrEnum):
    """Cursor's stores. From the poorest to the fullest."""

    TEXT = "text"
    TRANSCRIPT = "transcript"
    TAB = "tab"
    CLI = "cli"
    COMPOSER = "composer"

    @property
    def rank(self) -> int:
        return list(Store).index(self) + 1


def real_name(name: Any) -> str:
    """A title or a model, unless it is a placeholder."""
    return "" if name in _PLACEHOLDERS else as_text(name)


def add_sent(log: SessionLog, key: str, body: Any) -> None:
    """Add a user message as the model got it, with the typed words inside Cursor's own."""
    text = content.text_of(body)
    typed, context = wrappers.inside(text, "user_query")
    sent_at, context = wrappers.inside(context, "timestamp")
    if "<user_query>" not in text and not context.startswith(
        tuple(f"<{tag}>" for tag in _CONTEXT_TAGS)
    ):
        typed, context = typed or context, ""
    log.at = _time(sent_at) or log.at
    if workspace := re.search(
        r"^Workspace Path: (.+)", wrappers.inside(context, "user_info")[0], re.MULTILINE
    ):
        log.work_in(workspace[1].strip())
    log.injected(key, context)
    log.prompt(key, typed, content.attachments(body))


def with_undone(live: Sequence[str], written: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """The live messages, each followed by the others that were written after it.

    True marks those.
    """
    is_live, before = set(live), None
    undone: dict[str | None, list[tuple[str, bool]]] = defaultdict(list)
    for name in written:
        if name in is_live:
            before = name
        else:
            # With no list of live messages, nothing shows that any was undone.
            undone[before].append((name, bool(live)))
    yield from undone.pop(None, [])
    for name in live:
        yield name, False
        yield from undone.pop(name, [])


def _time(written: str) -> int | None:
    if not (found := _TIMESTAMP.search(written)):
        return as_time(written)
    month, day, year, hour, minute, half, sign, hours, minutes = found.groups("0")
    try:
        zone = timezone(
            timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1)
        )
        clock = int(hour) % 12 + (12 if half == "P" else 0), int(minute)
        return as_time(
            datetime(int(year), _MONTHS.index(month) + 1, int(day), *clock, tzinfo=zone).timestamp()
        )
    except (ValueError, OverflowError):
        return None
