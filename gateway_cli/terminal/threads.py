"""Threads and checkpoints, as a person reads them in a terminal."""

from collections.abc import Iterable

from gateway_cli.replies import labels
from gateway_cli.terminal import blocks, output
from gateway_cli.terminal.output import note, say
from gateway_cli.terminal.sessions import print_session_rows
from threadline.text import count
from threadline.v1 import continuity_pb2 as pb


def print_threads(response: pb.ListThreadsResponse, when_empty: str) -> None:
    print_thread_rows(response.threads)
    if not response.threads:
        note(when_empty)
    blocks.more(response.next_cursor)


def print_thread(response: pb.ThreadResponse) -> None:
    print_thread_notes(response.thread)


def print_activity(response: pb.ListActivityResponse) -> None:
    blocks.table(
        [
            [(labels.when(one.at), "dim"), (one.kind, "cyan"), (one.message, "")]
            for one in response.activity
        ]
    )
    blocks.more(response.next_cursor)


def print_lease(response: pb.ChangeLeaseResponse) -> None:
    say(response.token or f"Thread {response.thread_id} is free.")


def print_checkpoints(response: pb.ListCheckpointsResponse) -> None:
    blocks.table(
        [
            [(one.id, "cyan"), (labels.when(one.created_at), "dim"), (one.label, "")]
            for one in response.checkpoints
        ]
    )
    if not response.checkpoints:
        output.note("No checkpoints.")


def print_checkpoint(response: pb.CheckpointResponse) -> None:
    if response.checkpoint.label:
        output.say((response.checkpoint.label, "bold"))
    _paragraphs(_checkpoint_lines(response.checkpoint))


def checkpoint_markdown(checkpoint: pb.Checkpoint) -> str:
    from gateway_cli.exports.session_exports import escaped

    title = checkpoint.label or checkpoint.notes.title or checkpoint.id
    lines = "".join(f"- {escaped(line)}\n" for line in _checkpoint_lines(checkpoint))
    return f"# {escaped(title)}\n\n{lines}"


def print_thread_rows(threads: Iterable[pb.Thread]) -> None:
    blocks.table(
        [
            [
                (one.id, "cyan"),
                (_state(one), "green" if one.state == pb.STATE_ACTIVE else "dim"),
                (labels.when(one.updated_at), "dim"),
                (
                    " ".join(
                        filter(None, [labels.folder_name(one.place.worktree), one.place.branch])
                    ),
                    "",
                ),
                (", ".join(dict.fromkeys(session.provider for session in one.sessions)), "dim"),
                (one.title, ""),
            ]
            for one in threads
        ]
    )


def print_thread_notes(one: pb.Thread) -> None:
    blocks.prose((one.title or "Untitled", "bold"), indent=0)
    about = [f"thread {one.id}", _state(one), labels.tilde(one.place.worktree), one.place.branch]
    say((" · ".join(filter(None, about)), "dim"))
    if one.HasField("lease"):
        say(
            f"Held by {one.lease.agent} until {labels.when(one.lease.expires_at, '%H:%M')},"
            " unless renewed."
        )
    if one.pending:
        say(f"Waiting for a session of {' or '.join(one.pending)}.")
    if one.provisional:
        say(f"Told of this work, and joining if they continue it: {', '.join(one.provisional)}")
    _paragraphs(_note_lines(one.notes))
    if one.sessions:
        say()
        print_session_rows(one.sessions, "branch")


def describe_running(one: pb.Running) -> str:
    return one.session.short_id + (f", editing {', '.join(one.files)}" if one.files else "")


def _state(thread: pb.Thread) -> str:
    return pb.State.Name(thread.state).partition("_")[2].lower()


def _paragraphs(texts: Iterable[str]) -> None:
    for text in texts:
        for line in text.split("\n"):
            blocks.prose(line)


def _note_lines(notes: pb.Notes) -> list[str]:
    named = {"Goal": notes.goal, "Next": notes.next, "Summary": notes.summary}
    return [
        f"{name}:" + ("\n  " if "\n" in text else " ") + text.replace("\n", "\n  ")
        for name, text in named.items()
        if text
    ]


def _checkpoint_lines(one: pb.Checkpoint) -> list[str]:
    lines = [
        f"Checkpoint {one.id} of thread {one.thread_id}, {labels.when(one.created_at)}",
        *_note_lines(one.notes),
    ]
    if one.tree.head:
        lines.append(
            f"Git: {one.tree.place.branch or 'detached'} at {one.tree.head};"
            f" {count(len(one.tree.dirty), 'uncommitted change')}"
        )
    return lines + [f"Session: {span.session_id} {span.range}" for span in one.sources]
