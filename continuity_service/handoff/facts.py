"""The sections of a handoff that state what the events prove."""

import re
from collections import Counter

from continuity_service.handoff import calls, checks, deliveries, stops
from continuity_service.handoff.passages import Passage, Section, fact
from continuity_service.handoff.quotes import code, inert, relative
from continuity_service.handoff.record import Record, Step
from threadline.text import count
from threadline.v1 import continuity_pb2 as pb

_PLAIN_PATH = re.compile(r"[\w./-]+")
_FAILING, _OLD_FAILING, _TODOS = 16.0, 0.6, 12.0
_ALWAYS, _FILES, _DELIVERY = 100.0, 4.5, 6.0


def sections(record: Record, failing: list[Step], tree: pb.WorkTree, folder: str) -> list[Section]:
    return [
        Section(
            "Checks whose last run failed", [_failing(record, step, folder) for step in failing]
        ),
        Section("Open on the agent's to-do list", _todos(record)),
        Section("Files edited, latest first", _files(record, tree, folder)),
        Section("The latest commits and pull requests", _deliveries(record)),
    ]


def ending(record: Record, is_running: bool) -> Section:
    stop = stops.stop(record)
    if is_running:
        return Section(
            "It is still running",
            [fact(["The agent is in the middle of its turn."], _ALWAYS, stop.step)],
        )
    return Section("Why it stopped", [fact([stop.why], _ALWAYS, stop.step)])


def edited_files(record: Record) -> list[str]:
    """The files that the sessions edited. Last edited first."""
    return list(
        dict.fromkeys(file.path for outline in reversed(record.outlines) for file in outline.files)
    )


def _failing(record: Record, step: Step, folder: str) -> Passage:
    turns_since = sum(prompt.position > step.position for prompt in record.prompts)
    edits_since = sum(edit.position > step.position for turn in record.turns for edit in turn.edits)
    since = [
        count(number, noun)
        for number, noun in ((turns_since, "turn"), (edits_since, "edit"))
        if number
    ]
    headline = checks.failure(step, folder) + (f", {' and '.join(since)} ago" if since else "")
    lines = calls.quoted(checks.error_lines(step.moment.output), folder)
    return fact([headline, *lines], _FAILING / (1 + turns_since) ** 2 + _OLD_FAILING, step)


def _todos(record: Record) -> list[Passage]:
    step, todos = stops.open_todos(record)
    texts = [
        inert(todo.text) + (" (in progress)" if todo.status == "in_progress" else "")
        for todo in todos
    ]
    return [fact(texts, _TODOS, step, separator="; ")]


def _files(record: Record, tree: pb.WorkTree, folder: str) -> list[Passage]:
    since = dict.fromkeys(tree.changed, " (changed since)") | dict.fromkeys(
        tree.deleted, " (deleted since)"
    )
    names = []
    for path in edited_files(record):
        name = relative(path, folder)
        names.append((name if _PLAIN_PATH.fullmatch(name) else code(name)) + since.get(path, ""))
    return [fact(names, _FILES, separator=", ")]


def _deliveries(record: Record) -> list[Passage]:
    """The lines for commits, pushes and pull requests. The latest of each kind has most weight."""
    latest = {one.line: step for step, one in deliveries.of(record)}
    passages, later = [], Counter[str]()
    in_order = sorted(latest.items(), key=lambda entry: entry[1].position)
    for text, step in reversed(in_order):
        kind = text.partition(" ")[0]
        passages.append(fact([text], _DELIVERY / (1 + later[kind]), step))
        later[kind] += 1
    return [*reversed(passages), *_edits_after_the_last_commit(record)]


def _edits_after_the_last_commit(record: Record) -> list[Passage]:
    commit = next(filter(deliveries.commits, reversed(record.calls)), None)
    later = [
        edit
        for turn in record.turns
        for edit in turn.edits
        if commit and edit.position > commit.position
    ]
    return (
        [fact([f"{count(len(later), 'edit')} came after the last of these commits."], _DELIVERY)]
        if later
        else []
    )
