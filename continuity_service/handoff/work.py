"""What the agents did and claimed: plans, decisions, failures, commands, and where they stopped."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from continuity_service.handoff import cues
from continuity_service.handoff.instructions import CLOSING_PROMPTS, Instructions
from continuity_service.handoff.record import Item, Record, Step, Turn
from continuity_service.handoff.sentences import sentences
from threadline.commands import covers, goals_of, is_look, plain_command, proven_by
from threadline.v1 import history_pb2 as history
from threadline.v1 import search_pb2 as pb

_REVERTS = re.compile(
    r"\bgit (?:checkout (?:\S+ )?(?:--|\.)|checkout \S+\.\w+|restore|revert|reset --hard|stash(?! (?:pop|apply"
    r"|list))|apply -R)"
)
_CHECKS = re.compile(
    r"test|spec|build|lint|check|make|cargo|npm|pnpm|yarn|gradle|mvn|tox|ruff|mypy|tsc|compose|bench|run|dev|vet"
)
_NOISE = re.compile(
    r"(?:exit code|process exited|wall time|chunk id|original token|traceback|\[…\]|make: \*\*\*|npm err! a complete"
    r"|command exited with code|<shellid: |process group pgid: |(?:error|signal): \(none\)|directory: \(root\))|\W*$"
)
_TALLY = re.compile(r"\d+ (?:failed|passed|errors?|failing)|test result|build failed")
_OPEN = ("pending", "in_progress", "in-progress", "not_started", "not-started", "todo")
_INSTALLS = re.compile(r"\b(?:add|install|get|require) [\w@]")
_STOPS = {
    pb.OUTCOME_UNANSWERED: "Started, with no result recorded",
    pb.OUTCOME_UNKNOWN: "Ran, with no outcome recorded",
    pb.OUTCOME_FAILED: "Failed",
    pb.OUTCOME_REFUSED: "Refused",
    pb.OUTCOME_INTERRUPTED: "Interrupted",
}
_STEPS_OF_AN_ATTEMPT = 6
_ERROR_LINES = 3


class Work:
    def __init__(self, record: Record, said: Instructions) -> None:
        self._record, self._said = record, said
        self._runs: dict[str, list[Step]] = defaultdict(list)
        for step in record.calls:
            moment = step.moment
            if moment.action == history.ACTION_SHELL and moment.outcome in (pb.OUTCOME_SUCCEEDED, pb.OUTCOME_FAILED):
                self._runs[plain_command(moment.text)].append(step)
        self._runs.pop("", None)  # These only looked around.

    def plan(self) -> list[Item]:
        """The last list of tasks in any of the sessions, or else the last plan in prose."""
        step = next((step for step in reversed(self._record.calls) if step.moment.todos), None)
        if not step:
            prose = [
                one
                for one in self._record.calls
                if one.moment.action == history.ACTION_PLAN
                and "\n" in one.moment.text
                and one.moment.outcome != pb.OUTCOME_REFUSED
            ]
            return [Item(one.moment.text, one, 2, voice="agent") for one in prose[-1:]]
        marks = {"in_progress": "[in progress]", "completed": "[done]"}
        return [
            Item(
                f"{marks.get(todo.status, '[open]' if todo.status in _OPEN else f'[{todo.status}]')} {todo.text}",
                step,
                9 - 0.1 * number if todo.status in _OPEN else 0,
                number,
            )
            for number, todo in enumerate(step.moment.todos)
        ]

    def next_steps(self) -> list[Item]:
        """What the agent lately said it would do, or answered when asked what comes next."""
        found = []
        for turn in self._record.turns[-CLOSING_PROMPTS:]:
            asked = turn.prompt.moment.text.lower() if turn.prompt else ""
            was_asked = cues.NEXT.search(asked) and cues.QUESTION.search(asked)
            for step in _replies(turn.steps)[-2:]:
                score = 4 + 3 * self._record.lateness(step) ** 8 + self._said.substance(turn) / 2
                found += [
                    Item(sentence, step, score, offset, "agent")
                    for offset, sentence in enumerate(sentences(step.moment.text))
                    if cues.NEXT.search(sentence.lower()) or (was_asked and offset < 2)
                ]
        return found

    def questions(self) -> list[Item]:
        """What the agent asked last, if the person never answered."""
        last = self._record.replies[-1] if self._record.replies else None
        if not last or any(step.position > last.position for step in self._record.prompts[-1:]):
            return []
        return [Item(one, last, voice="agent") for one in sentences(last.moment.text) if one.endswith(("?", "？"))]

    def decisions(self) -> list[Item]:
        found = []
        for step in self._record.replies:
            if cues.DECIDES.search(step.moment.text.lower()):
                for offset, sentence in enumerate(sentences(step.moment.text)):
                    if cues.DECIDES.search(lowered := sentence.lower()) and not cues.QUESTION.search(lowered):
                        score = 1 + 2 * cues.REASON.search(lowered) - 2 * cues.SURFACE.search(lowered)
                        found.append(Item(sentence, step, score + self._record.lateness(step), offset, "agent"))
        return _distinct(found)

    def attempts(self) -> list[Item]:
        """What was given up: said to have failed, or replaced or undone after it was tried."""
        found = []
        for turn in self._record.turns:
            if items := [*self._told_of_failure(turn), *_tried_and_replaced(turn)]:
                substance = self._said.substance(turn)
                for item in items:
                    item.score += substance
                found += items
        return _distinct(found)

    @cached_property
    def errors(self) -> list[Item]:
        """Commands whose last run failed, the latest first. A wider run of one that passed later settles it."""
        passes = [step for runs in self._runs.values() for step in runs if not _failed(step)]
        passed = [(command, step.position) for step in passes for command in proven_by(step.moment.text)]
        found = []
        for runs in self._runs.values():
            step = runs[-1]
            if not _failed(step):
                continue
            later = [command for command, at in passed if at > step.position]
            goals = goals_of(step.moment.text, step.moment.exit_code)
            if not all(any(covers(command, goal) for command in later) for goal in goals):
                found.append(_failure(step, 4 + 6 * self._record.lateness(step) ** 4 + min(len(runs), 3) / 3))
        return sorted([*found, *self._reported_errors()], key=lambda item: -item.score)

    def working_commands(self) -> list[Item]:
        found = []
        for command, runs in self._runs.items():
            line = runs[-1].moment.text
            if not _failed(runs[-1]) and "\n" not in line and len(line) < 200 and not command.startswith("git "):
                score = 2 * bool(_CHECKS.search(command)) + min(len(runs), 5) / 2 + self._record.lateness(runs[-1])
                found.append(Item(runs[-1].moment.text, runs[-1], score))
        return found

    def stop(self) -> list[Item]:
        """The agent's last words, and the calls that followed them."""
        steps = [step for step in self._record.steps if step.session.id == self._record.sessions[-1].id][-40:]
        steps = steps or self._record.steps[-40:]
        words = next((step for step in reversed(steps) if step.moment.kind == history.KIND_ASSISTANT), None)
        found = [Item(words.moment.text, words, 9, voice="agent")] if words else []
        calls = [
            step
            for step in steps
            if step.moment.kind == history.KIND_TOOL_CALL and step.position > (words.position if words else -1)
        ]
        for number, step in enumerate(calls[-3:], -len(calls[-3:])):
            found.append(
                Item(f"{_STOPS.get(step.moment.outcome, 'Ran')}: {code(step.moment.text)}", step, 11 + 3 * number)
            )
        latest = self._said.latest
        if latest and all(step.moment.kind == history.KIND_USER for step in self._record.steps[latest.position :]):
            found.append(Item("The person's latest message has no answer yet.", latest, 10))
        return found

    def _told_of_failure(self, turn: Turn) -> Iterator[Item]:
        for step in _replies(turn.steps):
            if cues.FAILED.search(step.moment.text.lower()):
                prose = sentences(step.moment.text)
                counts = [cues.FAILED.count(sentence.lower()) for sentence in prose]
                # What was tried, why it failed and that it was undone are usually neighbouring sentences.
                first = next((at for at, count in enumerate(counts) if count), 0)
                text = " ".join(prose[max(first - 1, 0) : first + 3])
                after_failure = any(_failed(one) for one in self._record.before(step, 3))
                score = 1.5 + 1.5 * min(sum(counts), 3) + after_failure + cues.REASON.search(text.lower())
                yield Item(text, step, score, voice="agent")

    def _reported_errors(self) -> Iterator[Item]:
        """Errors that the person pasted, or that the agent called open, in a turn that did not mend them."""
        for turn in self._record.turns:
            admitted = [step for step in _replies(turn.steps)[-1:] if cues.STILL_OPEN.search(step.moment.text.lower())]
            if turn.prompt and admitted and cues.ERROR_LINE.search(turn.prompt.moment.text.lower()):
                score = 5 + 4 * self._record.lateness(turn.prompt)
                yield Item(
                    "The person reported this",
                    turn.prompt,
                    score,
                    detail=error_lines(turn.prompt.moment.text.partition("\n")[2] or turn.prompt.moment.text),
                )
            for step in admitted:
                words = [one for one in sentences(step.moment.text) if cues.STILL_OPEN.search(one.lower())]
                yield Item(" ".join(words[:2]), step, 2 + 3 * self._record.lateness(step), voice="agent")


def _replies(steps: list[Step]) -> list[Step]:
    return [step for step in steps if step.moment.kind == history.KIND_ASSISTANT]


def _tried_and_replaced(turn: Turn) -> Iterator[Item]:
    """An edit, a check of it, and then an undo, or after a failure another edit."""
    steps, start = turn.steps, 0
    for at, step in enumerate(steps):
        is_undo = step.moment.action == history.ACTION_SHELL and _REVERTS.search(step.moment.text) is not None
        if not (is_undo or (step.moment.action == history.ACTION_EDIT and at and _failed(steps[at - 1]))):
            continue
        tried, start = steps[max(start, at - _STEPS_OF_AN_ATTEMPT) : at], at
        commands = [one for one in tried if one.moment.action == history.ACTION_SHELL and not is_look(one.moment.text)]
        if not (commands and any(one.moment.action == history.ACTION_EDIT for one in tried)):
            continue
        score = 6.0 if is_undo else 3.0
        if _failed(commands[-1]):
            yield _failure(commands[-1], score - 0.5, ", and the change was undone" if is_undo else "")
        if is_undo:
            yield from (
                Item(f"Tried: {code(one.moment.text)}", one, score)
                for one in commands
                if _INSTALLS.search(one.moment.text)
            )
        # The approach is named where it was announced, and the reason where the agent reports back.
        for reply in _replies(tried)[-1:] if is_undo else []:
            yield Item(" ".join(sentences(reply.moment.text)[-2:]), reply, score, voice="agent")
        for reply in _replies(steps[at : at + _STEPS_OF_AN_ATTEMPT])[:1]:
            yield Item(" ".join(sentences(reply.moment.text)[:3]), reply, score + 0.2, voice="agent")


def code(text: str) -> str:
    """Inline code that nothing in the text can close."""
    line = " ⏎ ".join(" ".join(line.split()) for line in text.strip().split("\n"))
    line = line if len(line) <= 240 else f"{line[:160]} … {line[-70:]}"
    ticks = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{ticks} {line} {ticks}" if len(ticks) > 1 else f"`{line}`"


def error_lines(output: str) -> str:
    """The lines that say most about a failure: the first that names it, and the last ones."""
    # Gemini and Qwen put the first line of the output behind its label.
    lines = [line.strip().removeprefix("Output:").strip() for line in output.split("\n")]
    lines = [line for line in lines if not _NOISE.match(line.lower())]
    if len(lines) <= _ERROR_LINES + 1:
        return _cut(lines)
    named = [line for line in lines if cues.ERROR_LINE.search(line.lower()) and not _TALLY.search(line.lower())]
    named = list(dict.fromkeys(named))
    chosen = named if len(named) <= _ERROR_LINES else [named[0], *named[1 - _ERROR_LINES :]]
    # A line such as "Error:" often has its substance on the next.
    if len(chosen) < _ERROR_LINES:
        start = lines.index(chosen[-1]) + 1 if chosen else max(len(lines) - _ERROR_LINES, 0)
        chosen += [line for line in lines[start:] if not _TALLY.search(line.lower())][: _ERROR_LINES - len(chosen)]
    return _cut(chosen or lines[-1:])


def _cut(lines: list[str]) -> str:
    return "\n".join(line if len(line) <= 240 else f"{line[:239]}…" for line in lines)


def _failed(step: Step) -> bool:
    return step.moment.outcome == pb.OUTCOME_FAILED


def _failure(step: Step, score: float, sequel: str = "") -> Item:
    moment = step.moment
    how = f"exited {moment.exit_code}" if moment.exit_code else "failed"
    return Item(f"{code(moment.text)} {how}{sequel}", step, score, detail=error_lines(moment.output))


def _distinct(items: list[Item]) -> list[Item]:
    """One item for each step and each text."""
    by_step = {id(item.step): item for item in sorted(items, key=lambda one: (one.score, len(one.text)))}
    best = {item.text + item.detail: item for item in sorted(by_step.values(), key=lambda one: one.score)}
    return sorted((item for item in best.values() if item.text), key=lambda one: one.order)
