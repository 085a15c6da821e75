"""Threads and checkpoints, as a person reads them in a terminal."""

from collections.abc import Iterable

from gateway_cli.terminal import display
from gateway_cli.terminal.output import say
from threadline.text import count
from threadline.v1 import continuity_pb2 as pb


def state(thread: pb.Thread) -> str:
    return pb.State.Name(thread.state).partition("_")[2].lower()


def rows(threads: Iterable[pb.Thread]) -> None:
    display.table(
        [
            [
                (one.id, "cyan"),
                (state(one), "green" if one.state == pb.STATE_ACTIVE else "dim"),
                (display.when(one.updated_at), "dim"),
                (
                    " ".join(
                        filter(None, [display.folder_name(one.place.worktree), one.place.branch])
                    ),
                    "",
                ),
                (", ".join(dict.fromkeys(session.provider for session in one.sessions)), "dim"),
                (one.title, ""),
            ]
            for one in threads
        ]
    )


def thread(one: pb.Thread) -> None:
    display.prose((one.title or "Untitled", "bold"), indent=0)
    about = [f"thread {one.id}", state(one), display.tilde(one.place.worktree), one.place.branch]
    say((" · ".join(filter(None, about)), "dim"))
    if one.HasField("lease"):
        say(
            f"Held by {one.lease.agent} until {display.when(one.lease.expires_at, '%H:%M')},"
            " unless renewed."
        )
    if one.pending:
        say(f"Waiting for a session of {' or '.join(one.pending)}.")
    if one.provisional:
        say(f"Told of this work, and joining if they continue it: {', '.join(one.provisional)}")
    paragraphs(_note_lines(one.notes))
    if one.sessions:
        say()
        display.session_rows(one.sessions, "branch")


def running(one: pb.Running) -> str:
    return one.session.short_id + (f", editing {', '.join(one.files)}" if one.files else "")


def paragraphs(texts: Iterable[str]) -> None:
    for text in texts:
        for line in text.split("\n"):
            display.prose(line)


def _note_lines(notes: pb.Notes) -> list[str]:
    named = {"Goal": notes.goal, "Next": notes.next, "Summary": notes.summary}
    return [
        f"{name}:" + ("\n  " if "\n" in text else " ") + text.replace("\n", "\n  ")
        for name, text in named.items()
        if text
    ]


def checkpoint_lines(one: pb.Checkpoint) -> list[str]:
    lines = [
        f"Checkpoint {one.id} of thread {one.thread_id}, {display.when(one.created_at)}",
        *_note_lines(one.notes),
    ]
    if one.tree.head:
        lines.append(
            f"Git: {one.tree.place.branch or 'detached'} at {one.tree.head};"
            f" {count(len(one.tree.dirty), 'uncommitted change')}"
        )
    return lines + [f"Session: {span.session_id} {span.range}" for span in one.sources]
