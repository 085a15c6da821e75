"""Words for times, paths, sessions and events, alike in the terminal, the viewer and exports."""

import time
from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from google.protobuf.timestamp_pb2 import Timestamp

from threadline.text import count, one_line
from threadline.v1 import history_pb2 as history

if TYPE_CHECKING:
    from threadline.v1.search_pb2 import Hit

SOURCE_DELETED = "source deleted"
_STATES = {history.CONDITION_RUNNING: "running", history.CONDITION_LIMIT: "stopped at a limit"}
_DAY = 86_400
_AGE_UNITS = (("y", 365 * _DAY), ("mo", 30 * _DAY), ("d", _DAY), ("h", 3600), ("m", 60))


def when(moment: Timestamp, form: str = "%Y-%m-%d %H:%M") -> str:
    return local_time(moment.ToDatetime(UTC), form) if moment.seconds else "never"


def age(moment: Timestamp) -> str:
    """How long ago, in at most four characters."""
    if not moment.seconds:
        return ""
    seconds = time.time() - moment.seconds
    for unit, length in _AGE_UNITS:
        if seconds >= length:
            return f"{int(seconds // length)}{unit}"
    return "now"


def local_time(moment: datetime, form: str) -> str:
    try:
        return moment.astimezone().strftime(form)
    except (OSError, OverflowError, ValueError):
        # Windows knows no zone before 1970, nor any system past 9999.
        return moment.strftime(form)


def tilde(path: str) -> str:
    inside = PurePath(path).is_relative_to(Path.home()) and Path.home() != Path("/")
    return str("~" / PurePath(path).relative_to(Path.home())) if inside else path


def folder_name(path: str) -> str:
    return one_line(path.replace("\\", "/").rstrip("/").rpartition("/")[2])


def on_host(name: str, path: str) -> str:
    return f"{name}:{path}" if name else path


def sessions_held(every: int, subagents: int) -> str:
    """Counts sessions as `stats` does, apart from their sub-agents."""
    sessions = count(every - subagents, "session")
    return f"{sessions} and {count(subagents, 'sub-agent')}" if subagents else sessions


def state(session: history.Session) -> str:
    """The words for a row's state. Empty when there is nothing to say."""
    if session.source_missing:
        return SOURCE_DELETED
    return _STATES.get(session.state, "")


def given_labels(session: "history.Session | Hit") -> str:
    """Its star, name and tags, on one line."""
    words = ["★"] if session.starred else []
    if session.name:
        words.append(session.name)
    return one_line(" ".join([*words, *(f"#{tag}" for tag in session.tags)]))


def labelled_title(session: "history.Session | Hit") -> str:
    return " · ".join(filter(None, [given_labels(session), session.title]))


def speaker(kind: int, origin: int, tool: str) -> str:
    if kind == history.KIND_USER:
        others = {
            history.ORIGIN_HUMAN: "you",
            history.ORIGIN_AGENT: "another agent",
            history.ORIGIN_INJECTED: "injected",
        }
        return others.get(origin, "user")  # type: ignore[call-overload,no-any-return]
    if kind in (history.KIND_TOOL_CALL, history.KIND_TOOL_RESULT):
        return (
            f"{one_line(tool) or 'tool'} {'call' if kind == history.KIND_TOOL_CALL else 'result'}"
        )
    return history.Kind.Name(kind).partition("_")[2].lower()  # type: ignore[arg-type]


def outcome_mark(tool: history.Tool) -> str:
    """The exit code, and the outcome wherever the code does not already say it."""
    if tool.outcome == history.Tool.OUTCOME_UNSPECIFIED:
        return ""
    name = history.Tool.Outcome.Name(tool.outcome).removeprefix("OUTCOME_").lower()
    if not tool.HasField("exit_code"):
        return {"passed": "", "unknown": "outcome unknown"}.get(name, name)
    if name == ("failed" if tool.exit_code else "passed"):
        return f"exit {tool.exit_code}"
    return f"{name}, exit {tool.exit_code}"


def replied_to(event: history.Event) -> str:
    asked = event.reply_to
    if asked.question:
        return f"Asked: {one_line(asked.question)}"
    return f"Refused: {one_line(asked.refused, 300)}" if asked.refused else ""


def event_marks(event: history.Event) -> list[str]:
    flags = [name for name in ("inherited", "abandoned", "dropped") if getattr(event, name)]
    return list(filter(None, [outcome_mark(event.tool), event.compaction.trigger, *flags]))


def event_text(event: history.Event) -> str:
    plan = "\n".join(f"[{todo.status}] {todo.text}" for todo in event.tool.todos)
    diffs = [f"{edit.change} {edit.path}\n{edit.diff}" for edit in event.tool.edits]
    media = [
        f"[{' '.join(filter(None, [a.media_type, a.name]))}, {a.size:,} bytes]"
        for a in event.attachments
    ]
    text = plan if event.tool.action == history.ACTION_PLAN and plan else event.text
    return "\n".join(filter(None, [replied_to(event), text.strip("\n"), *diffs, *media]))
