"""Gathers the evidence into sections, and chooses what fits the budget."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from continuity_service.handoff.instructions import Instructions
from continuity_service.handoff.record import Item, Record, Step
from continuity_service.handoff.sentences import sentences, terms
from continuity_service.handoff.tokens import estimate, fit
from continuity_service.handoff.work import Work, code
from threadline.errors import usage
from threadline.v1 import continuity_pb2 as pb

INSTRUCTIONS = "The person's instructions, oldest first"
GOAL, NOTES = "Goal", "Notes kept for this work"
OF_THE_PERSON = (GOAL, INSTRUCTIONS, NOTES)
# Worth no room that anything else could use.
_WORTHLESS = 0.5
_PLAIN_PATH = re.compile(r"[\w./-]+")


@dataclass(eq=False)
class Section:
    heading: str
    items: list[Item]
    share: float
    """Of the budget. What a section leaves goes to the best of the rest."""
    longest: float = 0.05
    """The share that one item may take."""
    noun: str = ""
    """What to call its items when some are left out."""
    weight: float = 1.0
    """How its scores compare with other sections' in taking what is left."""
    in_line: bool = False
    kept: list[Item] = field(default_factory=list)


def gather(
    record: Record, tree: pb.WorkTree, cwd: str, notes: Sequence[str], goal: str
) -> tuple[list[Section], Step | None]:
    """The sections in the order in which they are read, and the person's latest message."""
    said = Instructions(record)
    work = Work(record, said)
    opening, latest = said.goal, said.latest
    aims = [Item(f"Now: {goal}", score=99)] if goal.strip() else []
    for item in said.items:
        item.score += 6 * (item.step is opening) + 20 * (
            item.step is latest and item.score >= _best(said.items, latest)
        )
    aims += [item for item in said.items if item.step is opening]
    if opening and not any(item.step is opening for item in aims):
        aims.append(Item(opening.moment.text, opening, 9, voice="person"))
    summary = [
        Item(one, step, 0.4, at, "agent")
        for step in record.summaries[-1:]
        for at, one in enumerate(sentences(step.moment.text))
    ]
    stop = work.stop()
    last_words = {item.step.position for item in stop if item.step}
    next_steps = [item for item in work.next_steps() if item.step and item.step.position not in last_words]
    sections = [
        Section(GOAL, aims, 0.09, 0.09, "goal sentence"),
        Section(INSTRUCTIONS, [item for item in said.items if item.step is not opening], 0.40, 0.07, "instruction"),
        Section(NOTES, [Item(note, score=6 - 0.1 * at, offset=at) for at, note in enumerate(notes)], 0.06, noun="note"),
        Section("Plan and open items", [*work.plan(), *next_steps], 0.07, noun="plan item", weight=0.6),
        Section("Decisions", work.decisions(), 0.03, noun="decision", weight=0.7),
        Section("Attempts that failed", work.attempts(), 0.10, 0.05, "attempt", 0.9),
        Section("Unresolved errors", work.errors, 0.08, 0.06, "error", 0.6),
        Section("Files changed", _files(record, said, tree, cwd), 0.09, noun="file", in_line=True),
        Section("Commands that worked", _commands(work), 0.02, 0.02, "command", 0.4, in_line=True),
        Section("The agent's last summary", summary, 0),
        Section("Where the work stopped", stop, 0.10, 0.07),
    ]
    if wanted := terms(goal):
        for item in (item for section in sections for item in section.items):
            shared = len(wanted & terms(f"{item.text} {item.detail}"))
            item.score += shared and 3 + 6 * shared / len(wanted)
    return sections, latest


def choose(sections: list[Section], room: int, cost: Callable[[Section, Item], int]) -> None:
    """Each section first fills its own share, with at least its best item. The best of the rest take what is left."""
    left, waiting = room, []

    def keep(section: Section, item: Item, most: float) -> int:
        nonlocal left
        item.text = fit(item.text, max(int(section.longest * room), 40))
        price = cost(section, item) + (0 if section.kept else estimate(section.heading) + 4)
        if price > min(most, left):
            return 0
        section.kept.append(item)
        left -= price
        return price

    for section in sorted(sections, key=lambda one: one.heading == INSTRUCTIONS):
        allowed = section.share * room
        for item in sorted(section.items, key=_rank):
            is_due = section.share and item.score > _WORTHLESS and (allowed > 8 or not section.kept)
            if price := is_due and keep(section, item, allowed if section.kept else left):
                allowed -= price
            else:
                waiting.append((section, item))
    for section, item in sorted(waiting, key=lambda pair: _rank(pair[1]) * pair[0].weight):
        if left > 8:
            keep(section, item, left)


def drop_weakest(sections: list[Section], budget: int, what: str) -> None:
    """For a page that came out longer than its items' costs had promised."""
    if not (kept := [(section, item) for section in sections for item in section.kept]):
        raise usage(f"{budget} tokens cannot hold even the frame of this {what}.", "Give a larger --budget.")
    section, item = min(kept, key=lambda pair: pair[1].score * pair[0].weight)
    section.kept.remove(item)


def _rank(item: Item) -> float:
    """Lower is better. A long item must be worth somewhat more than a short one."""
    return -item.score / (1 + len(item.text.encode()) / 1200) if item.score > 0 else -item.score


def _best(items: list[Item], step: Step | None) -> float:
    return max((item.score for item in items[-200:] if item.step is step), default=0)


def _commands(work: Work) -> list[Item]:
    return [Item(code(item.text), item.step, item.score) for item in work.working_commands()]


def _files(record: Record, said: Instructions, tree: pb.WorkTree, cwd: str) -> list[Item]:
    found: dict[str, Item] = {}
    steps = {(step.session.id, step.moment.seq): step for step in record.calls}
    # A file that only chores touched matters less than one that the work itself changed.
    substance: dict[str, float] = {}
    listed = {file.path for outline in record.outlines for file in outline.files}
    for turn in record.turns:
        if paths := {word for edit in turn.edits for word in edit.moment.text.split(" ")[1:]} & listed:
            worth = said.substance(turn)
            substance |= {path: max(substance.get(path, -2.0), worth) for path in paths}
    for outline in record.outlines:
        for rank, file in enumerate(outline.files):
            since = (
                " (deleted since)"
                if file.path in tree.deleted
                else " (changed since)"
                if file.path in tree.changed
                else ""
            )
            score = 6 + substance.get(file.path, 0) + min(file.edit_count, 4) / 8 + 1 / (1 + rank) + 2 * bool(since)
            step = steps.get((file.session_id, file.seq)) or record.pointer(file.session_id, file.seq)
            name = relative(file.path, cwd)
            found[file.path] = Item((name if _PLAIN_PATH.fullmatch(name) else code(name)) + since, step, score)
    return list(found.values())


def relative(path: str, folder: str) -> str:
    inside = folder and path.startswith(folder) and path[len(folder) : len(folder) + 1] in ("/", "\\")
    return path[len(folder) + 1 :] if inside else path
