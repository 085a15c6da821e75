"""Tasks and notes, as a person reads them in a terminal."""

from collections.abc import Iterable

from gateway_cli.operations.tasks import task_state
from gateway_cli.replies import labels
from gateway_cli.terminal import blocks
from gateway_cli.terminal.output import note, say
from threadline.text import one_line
from threadline.v1 import tasks_pb2 as pb


def print_note(response: pb.PostNoteResponse) -> None:
    _notes([response.note])


_COLOURS = {pb.STAGE_OPEN: "yellow", pb.STAGE_LANDED: "green", pb.STAGE_DROPPED: "dim"}


def print_changed_task(response: pb.TaskResponse) -> None:
    _rows([response.task])
    if response.task.HasField("proposal"):
        say(_proposal(response.task.proposal))


def print_tasks(response: pb.ListTasksResponse) -> None:
    _rows(response.tasks)
    if response.tasks and response.notes:
        say()
    _notes(response.notes)
    if not (response.tasks or response.notes):
        note(f"Nothing for {response.actor}." if response.actor else "No tasks.")
    blocks.more(response.next_cursor)


def print_verdicts(response: pb.ListTasksResponse) -> None:
    for task in response.tasks:
        _rows([task])
        blocks.prose(f"  {_proposal(task.proposal)} {task.reason or 'Not verified yet.'}")
    if not response.tasks:
        note("Nothing is waiting to land.")
    blocks.more(response.next_cursor)


def print_task(response: pb.GetTaskResponse) -> None:
    task = response.task
    say((task.title, "bold"))
    named = {"task": task.id, "by": task.holder, "for": task.to, "to land on": task.target}
    say(
        (
            " · ".join(
                [task_state(task), *(f"{name} {value}" for name, value in named.items() if value)]
            ),
            "dim",
        )
    )
    if task.details:
        say(_indented(task.details))
    say()
    blocks.table(
        [
            [
                (labels.when(one.at), "dim"),
                (one.kind, "cyan"),
                (one.actor, ""),
                (one_line(one.text), ""),
            ]
            for one in response.events
        ]
    )
    if response.notes:
        say()
    _notes(response.notes)
    blocks.more(response.next_cursor)


def print_board(response: pb.ReadBoardResponse) -> None:
    _notes(response.notes)
    if not response.notes:
        note("No notes.")
    blocks.more(response.next_cursor)


def _notes(found: Iterable[pb.BoardNote]) -> None:
    for one in found:
        about = (f" to {one.to}" if one.to else "") + (
            f", on task {one.task_id}" if one.task_id else ""
        )
        say(
            (f"#{one.id}", "cyan"),
            (f"  {labels.when(one.at)}  ", "dim"),
            (one.author, "bold"),
            about,
        )
        say(_indented(one.text))


def _rows(tasks: Iterable[pb.Task]) -> None:
    blocks.table(
        [
            [
                (one.id, "cyan"),
                (task_state(one), _COLOURS.get(one.state, "")),
                (labels.when(one.updated_at), "dim"),
                (one.holder or (f"for {one.to}" if one.to else "-"), "dim"),
                (one.title, ""),
            ]
            for one in tasks
        ]
    )


def _proposal(one: pb.Proposal) -> str:
    return f"{one.branch or 'Commit'} at {one.commit[:12]}, for {one.target}."


def _indented(text: str) -> str:
    """Indent a text, so that no line of it can pass for a heading of ours."""
    return "  " + text.replace("\n", "\n  ")
