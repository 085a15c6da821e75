"""Lists of sessions, transcripts and timelines."""

from collections.abc import Iterable
from typing import Literal

from gateway_cli.replies import labels
from gateway_cli.replies.cost_labels import cost_of
from gateway_cli.replies.labels import event_marks, event_text, folder_name, speaker, tilde, when
from gateway_cli.terminal import blocks, layout, output
from gateway_cli.terminal.blocks import prose, table
from gateway_cli.terminal.output import note, say
from threadline.text import count, one_line
from threadline.v1 import history_pb2 as history
from threadline.v1 import search_pb2

_FOLDED_LINES = 12
_FOLDED_WIDTH = 400
_COLOURS = {"you": "bold green", "assistant": "bold blue", "compaction": "bold magenta"}


def print_sessions(response: search_pb2.ListSessionsResponse, is_filtered: bool) -> None:
    print_session_rows(response.sessions, "repo")
    if not response.sessions:
        advice = "No sessions. `threadline sources` shows where threadline looks."
        output.note("No session passes these filters." if is_filtered else advice)
    blocks.more(response.next_cursor)


def print_transcript(
    response: search_pb2.ReadResponse, full: bool, around: int | None, span: str | None
) -> None:
    print_session_header(response.session)
    folded = [print_event(event, whole=full or event.seq == around) for event in response.events]
    if span and not response.events:
        output.note(
            f"The range {span} holds no event."
            " `--last 10` shows the final ones, with their numbers."
        )
    if any(folded):
        output.note(("\nLong output is folded; --full shows it.", "dim"))
    blocks.more(response.next_cursor)


def print_labels(response: search_pb2.ReadLabelsResponse) -> None:
    session = response.session
    table([[(session.short_id, "cyan"), (session.title, "")]])
    given = {
        "name": session.name,
        "tags": ", ".join(session.tags),
        "starred": "yes" if session.starred else "",
    }
    for kind, text in given.items():
        if text:
            prose((f"  {kind}: ", "dim"), one_line(text))
    if not any(given.values()):
        note("It has no labels. --name, --tag and --star give it some.")


def print_timeline(response: search_pb2.TimelineResponse) -> None:
    if not response.sessions:
        note(f"No sessions in {tilde(response.repo)}. `threadline list` shows the others.")
        return
    output.say((labels.tilde(response.repo), "bold"))
    for worktree in response.worktrees:
        if worktree != response.repo:
            output.say((f"also in {labels.tilde(worktree)}", "dim"))
    for agent in response.agents:
        ends = (labels.when(moment, "%Y-%m-%d") for moment in (agent.started_at, agent.updated_at))
        days = " to ".join(dict.fromkeys(ends))
        work = f"{count(agent.session_count, 'session')}, {count(agent.prompt_count, 'prompt')}"
        output.say(f"{agent.provider}: {work}, {days}")
    output.say()
    print_session_rows(response.sessions, "branch")
    blocks.more(response.next_cursor)


def print_session_rows(
    sessions: Iterable[history.Session], place: Literal["repo", "branch"]
) -> None:
    """Print a table of sessions. `place` is the column that says where each worked."""
    rows = []
    sessions = list(sessions)
    cost_width = max((len(cost_of(session)) for session in sessions), default=0)
    for session in sessions:
        where = folder_name(session.repo) if place == "repo" else one_line(session.branch)
        marks = "".join(f"[{mark}] " for mark in session_marks(session, session.subagent_count))
        rows.append(
            [
                (session.short_id, "cyan"),
                (when(session.updated_at), "dim"),
                (layout.fit(where, 24), ""),
                (marks + labels.labelled_title(session), ""),
            ]
        )
        if cost_width:
            rows[-1].insert(-1, (cost_of(session).rjust(cost_width), "dim"))
    table(rows)


def print_session_header(session: history.Session) -> None:
    prose((labels.labelled_title(session), "bold"), indent=0)
    tokens = session.tokens
    used = tokens.input + tokens.cache_read + tokens.cache_write + tokens.output
    lines = [
        [session.id, session.model, *session_marks(session, session.subagent_count)],
        [
            tilde(session.cwd),
            session.branch,
            f"parent {session.parent_id}" if session.parent_id else "",
        ],
        [
            f"{when(session.started_at)} to {when(session.updated_at)}",
            count(session.event_count, "event"),
            count(used, "token") if used else "",
            f"{cost_of(session)} at list price" if session.HasField("usd") else cost_of(session),
        ],
    ]
    for line in filter(any, lines):
        prose((one_line(" · ".join(filter(None, line))), "dim"), indent=2)


def print_event(item: history.Event, whole: bool) -> bool:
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


def session_marks(session: history.Session | search_pb2.Hit, subagents: int = 0) -> list[str]:
    marks = []
    if session.relation:
        relation = history.Relation.Name(session.relation).partition("_")[2].lower()
        marks.append(relation.replace("subagent", "sub-agent"))
    if subagents:
        marks.append(count(subagents, "sub-agent"))
    if isinstance(session, history.Session):
        if state := labels.state(session):
            marks.append(state)
        if session.automated:
            marks.append("automated")
    elif session.source_missing:
        marks.append(labels.SOURCE_DELETED)
    return marks
