"""Sessions, hits and events, as a person reads them in a terminal."""

import shlex
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path, PurePath

from google.protobuf.timestamp_pb2 import Timestamp

from gateway_cli.terminal import layout
from gateway_cli.terminal.output import Part, note, say
from threadline.text import count, one_line
from threadline.v1 import history_pb2 as history
from threadline.v1 import search_pb2

_FOLDED_LINES = 12
_FOLDED_WIDTH = 400
_NARROWEST = 16
_COLOURS = {"you": "bold green", "assistant": "bold blue", "compaction": "bold magenta"}


def when(stamp: Timestamp, form: str = "%Y-%m-%d %H:%M") -> str:
    return local_time(stamp.ToDatetime(UTC), form) if stamp.seconds else "never"


def local_time(moment: datetime, form: str) -> str:
    try:
        return moment.astimezone().strftime(form)
    except (
        OSError,
        OverflowError,
        ValueError,
    ):  # Windows knows no zone before 1970, nor any system past 9999.
        return moment.strftime(form)


def tilde(path: str) -> str:
    inside = PurePath(path).is_relative_to(Path.home()) and Path.home() != Path("/")
    return str("~" / PurePath(path).relative_to(Path.home())) if inside else path


def folder_name(path: str) -> str:
    return one_line(path.replace("\\", "/").rstrip("/").rpartition("/")[2])


def more(cursor: str) -> None:
    if cursor:
        note((f"There is more: add --cursor {cursor}", "dim"))


def prose(*parts: Part, indent: int = 4) -> None:
    """A line that a terminal breaks between words.

    Not for a command or code, which must survive being copied.
    """
    for line in layout.wrapped(parts, layout.columns(sys.stdout), indent):
        say(*line)


def heading(title: str, about: Iterable[str]) -> None:
    facts = "  " + " · ".join(filter(None, about))
    prose((title_beside(title, facts), "bold"), (facts, "dim"))


def title_beside(title: str, rest: str) -> str:
    """On a terminal, a title gives way so that the rest of its line fits."""
    columns = layout.columns(sys.stdout)
    return layout.fit(title, max(columns - layout.width(rest), _NARROWEST)) if columns else title


def table(rows: Sequence[Sequence[tuple[str, str]]]) -> None:
    """Aligned columns. On a terminal the last is cut to fit, or goes below the others when they
    leave no room.
    """
    widths = [max(layout.width(cell[0]) for cell in column) for column in zip(*rows, strict=True)][
        :-1
    ]
    columns = layout.columns(sys.stdout)
    room = columns - sum(widths) - 2 * len(widths) if columns else sys.maxsize
    is_cramped = room < min(_NARROWEST, max((layout.width(row[-1][0]) for row in rows), default=0))
    for *cells, (last, style) in rows:
        padded = [
            (text + " " * (width - layout.width(text) + 2), look)
            for (text, look), width in zip(cells, widths, strict=True)
        ]
        if columns and is_cramped:
            say(*padded[:-1], cells[-1])
            if last:
                say((layout.fit(f"    {last}", columns), style))
        else:
            say(*padded, (layout.fit(last, room), style))


def session_rows(sessions: Iterable[history.Session], place: str) -> None:
    """`place` is the column that says where: "repo" or "branch"."""
    table(
        [
            [
                (session.short_id, "cyan"),
                (when(session.updated_at), "dim"),
                (
                    layout.fit(
                        folder_name(session.repo) if place == "repo" else one_line(session.branch),
                        24,
                    ),
                    "",
                ),
                (
                    "".join(f"[{mark}] " for mark in _marks(session, session.subagent_count))
                    + session.title,
                    "",
                ),
            ]
            for session in sessions
        ]
    )


def session_header(session: history.Session) -> None:
    prose((session.title, "bold"), indent=0)
    tokens = session.tokens
    used = tokens.input + tokens.cache_read + tokens.cache_write + tokens.output
    lines = [
        [session.id, session.model, *_marks(session, session.subagent_count)],
        [
            tilde(session.cwd),
            session.branch,
            f"parent {session.parent_id}" if session.parent_id else "",
        ],
        [
            f"{when(session.started_at)} to {when(session.updated_at)}",
            count(session.event_count, "event"),
            count(used, "token") if used else "",
        ],
    ]
    for line in filter(any, lines):
        prose((one_line(" · ".join(filter(None, line))), "dim"), indent=2)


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


def event(item: history.Event, whole: bool) -> bool:
    """Print an event. True when it was folded."""
    label = speaker(item.kind, item.origin, item.tool.name)
    spoken = label in _COLOURS or label == "another agent"
    marks = "".join(f"  [{mark}]" for mark in event_marks(item))
    time = f"  {when(item.at, '%H:%M:%S')}" if item.HasField("at") else ""
    say()
    say(
        (f"#{item.seq} ", "dim"),
        (label, _COLOURS.get(label, "cyan" if item.HasField("tool") else "dim")),
        (time, "dim"),
        (marks, "red" if item.tool.outcome == history.Tool.OUTCOME_FAILED else "yellow"),
    )
    lines = shown = event_text(item).splitlines()
    if not (whole or spoken):
        most = 4 if item.origin == history.ORIGIN_INJECTED else _FOLDED_LINES
        if len(lines) > most + 1:
            shown = [*lines[: most // 2], f"… {len(lines) - most:,} lines …", *lines[-most // 2 :]]
        shown = [
            line if len(line) <= _FOLDED_WIDTH else line[:_FOLDED_WIDTH] + "…" for line in shown
        ]
    # The indent keeps a text from passing for another event's heading.
    is_code = False
    for line in shown:
        is_code ^= line.lstrip().startswith("```")
        if spoken and line and not (is_code or line.startswith(("    ", "\t", "|"))):
            prose(f"  {line}", indent=2)
        else:
            say((f"  {line}" if line else "", "" if spoken or item.HasField("tool") else "dim"))
    return shown != lines


def hits(found: Sequence[search_pb2.Hit], command: str) -> None:
    previous = None
    for hit in found:
        if hit.session_id != previous:
            if previous:
                say()
            about = [hit.provider, folder_name(hit.repo), when(hit.at, "%Y-%m-%d"), *_marks(hit)]
            heading(one_line(hit.title, 80), about)
        previous = hit.session_id
        said = {one.snippet for one in (hit, *hit.also) if not one.in_title}
        for one in (hit, *hit.also):
            if (
                one.in_title and one.snippet in said
            ):  # Many agents take the first prompt for the title.
                continue
            marks = [search_pb2.Match.Name(one.match).partition("_")[2].lower()] * (
                one.match != search_pb2.MATCH_EXACT
            )
            marks += [name for name in ("inherited", "abandoned") if getattr(one, name)]
            label = (
                "title" if one.in_title else f"#{one.seq} {speaker(one.kind, one.origin, one.tool)}"
            )
            prose(
                (f"  {label}{''.join(f' [{mark}]' for mark in marks)}: ", "cyan"),
                *_highlighted(one),
            )
        around = "" if hit.in_title else f" --around {hit.seq}"
        say((f"  {command} show {shlex.quote(hit.short_id)}{around}", "dim"))


def on_host(name: str, path: str) -> str:
    return f"{name}:{path}" if name else path


def problems(found: Iterable[history.Problem]) -> None:
    for problem in found:
        prose(
            ("problem: " if problem.incomplete else "note: ", "yellow"),
            one_line(f"{on_host(problem.host_name, problem.path)}: {problem.reason}"),
        )


def _highlighted(hit: search_pb2.Hit) -> list[Part]:
    parts: list[Part] = []
    at = 0
    for span in hit.highlights:
        parts += [hit.snippet[at : span.start], (hit.snippet[span.start : span.end], "bold yellow")]
        at = span.end
    return [*parts, hit.snippet[at:]]


def _marks(session: history.Session | search_pb2.Hit, subagents: int = 0) -> list[str]:
    relation = (
        history.Relation.Name(session.relation).partition("_")[2].lower()
        if session.relation
        else ""
    )
    marks = [
        relation,
        count(subagents, "sub-agent") if subagents else "",
        "source gone" * session.source_missing,
    ]
    marks.append("automated" * (isinstance(session, history.Session) and session.automated))
    return [mark.replace("subagent", "sub-agent") for mark in marks if mark]
