"""The tests, linters and builds that the agent ran, and which of them failed on their last run."""

import re
from collections.abc import Iterator

from continuity_service.handoff import deliveries
from continuity_service.handoff.quotes import code, relative
from continuity_service.handoff.record import Record, Step
from threadline.system.shell_commands import commands_of, covers, goals_of, is_check, proven_by
from threadline.system.shell_syntax import Command
from threadline.text import one_line
from threadline.v1 import history_pb2 as history
from threadline.v1 import search_pb2 as pb

# What the agents put around a command's output.
_FRAMING = re.compile(
    r"(?:exit code|process exited|wall time|chunk id|original token|traceback|\[…\]|make: \*\*\*"
    r"|npm err! a complete"
    r"|command exited with code|<shellid: |process group pgid: |(?:error|signal): \(none\)"
    r"|directory: \(root\)"
    r"|command: |script (?:completed|failed)|total output lines"
    r"|\(bash completed with no output)|\W*$"
)
_FAULT = re.compile(
    r"(?<![\w-])error(?![\w-])|\wError\b|Exception\b|\bFAIL|\(fail\)|^not ok |^[✗✘✖×●] "
    r"|\bpanic|\bfatal\b"
    r"|^E  |^(?:Expected|Received)|(?i:\bassert|\bfailed\b|\berror:|denied|not found|no such)"
)
_PLACE = re.compile(r"[\w-]\.[a-z]{1,5}(?::\d+|\(\d+,|\", line \d+)")
_PASSING = re.compile(r"\(pass\)|[✓✔√] |ok |--- PASS|PASS|=== RUN|test .* ok$|warning")
_LIBRARY = re.compile(r"node_modules|site-packages|node:internal|/rustc/|/lib/python")
_ERROR_LINES, _LINE_WIDTH = 6, 200
_FAILURES_WEIGHED, _MOST_FAILING = 20, 6


def failing(record: Record) -> list[Step]:
    """The latest first. A check is known across rewordings, and a wider run of it settles it."""
    found: list[Step] = []
    later: dict[tuple[str, ...], Command] = {}
    left_behind = _left_behind(record)
    runs = [
        step for step in reversed(record.calls) if _has_run(step) and step.position > left_behind
    ]
    failures = [at for at, step in enumerate(runs) if step.moment.outcome == pb.OUTCOME_FAILED][
        :_FAILURES_WEIGHED
    ]
    if not failures:
        return []
    for step in runs[: failures[-1] + 1]:
        moment = step.moment
        if moment.outcome == pb.OUTCOME_FAILED:
            goals = [goal for goal in goals_of(moment.text, moment.exit_code) if is_check(goal)]
            if not all(any(covers(command, goal) for command in later.values()) for goal in goals):
                found.append(step)
        if len(found) == _MOST_FAILING:
            break
        # However it ended, this is a later run than any before it.
        later |= {
            tuple(command.words): command
            for command in commands_of(moment.text)
            if is_check(command)
        }
    return found


def _left_behind(record: Record) -> int:
    """The position before which failures no longer count.

    A failure before this position was of code that was then edited and committed, in a turn that is
    over.
    """
    commits = (
        step for step in reversed(record.calls) if _has_run(step) and deliveries.commits(step)
    )
    if not (commit := next(commits, None)):
        return -1
    edited = [
        edit.position
        for turn in record.turns
        for edit in turn.edits
        if edit.position < commit.position
    ]
    if record.turns[-1].is_closed:
        return max(edited, default=-1)
    return min(max(edited, default=-1), record.prompts[-1].position if record.prompts else -1)


def passing(record: Record) -> list[str]:
    """Lines that are one check and passed, the latest first."""
    last = {step.moment.text: step.moment.outcome for step in record.calls if _has_run(step)}
    passed = [line for line, outcome in reversed(last.items()) if outcome == pb.OUTCOME_SUCCEEDED]
    return [
        line
        for line in passed
        if "\n" not in line and len(line) < 200 and any(map(is_check, proven_by(line)))
    ]


def failure(step: Step, folder: str) -> str:
    moment = step.moment
    how = f"exited {moment.exit_code}" if moment.exit_code else "failed"
    return f"{command_of(step, folder)} {how}"


def command_of(step: Step, folder: str) -> str:
    line = step.moment.text
    if folder:
        line = re.sub(rf"""^cd ["']?{re.escape(folder)}["']? *(?:&&|;|\n)\s*""", "", line)
    return code(relative(line, folder), 160)


def error_lines(output: str) -> list[str]:
    """The telling lines of a failure's output.

    Those that name the test, the fault, and its file and line, in the order in which they were
    printed.
    """
    lines = printed_lines(output)
    chosen = list(dict.fromkeys(_telling(lines)))[:_ERROR_LINES]
    return [lines[at] for at in sorted(chosen)]


def printed_lines(output: str) -> list[str]:
    """The lines of a command's output. Each once, and without the agent's framing."""
    # Gemini and Qwen put the first line of the output behind its label.
    lines = [
        one_line(line.strip().removeprefix("Output:"), _LINE_WIDTH) for line in output.split("\n")
    ]
    return list(dict.fromkeys(line for line in lines if not _FRAMING.match(line.lower())))


def _telling(lines: list[str]) -> Iterator[int]:
    """The numbers of the lines, the most telling first."""
    usable = [
        (at, line)
        for at, line in enumerate(lines)
        if not (_PASSING.match(line) or _LIBRARY.search(line))
    ]
    faults = [at for at, line in usable if _FAULT.search(line)]
    places = [at for at, line in usable if _PLACE.search(line)]
    # A place that is printed long before the first fault is a log line of a test that passed.
    places = [at for at in places if at >= faults[0] - 2] or places if faults else places
    yield from faults[:2] + places[:2]
    # A line such as "Error:" has its substance on the next.
    yield from (at + 1 for at in faults[:2] if lines[at].endswith(":") and at + 1 < len(lines))
    yield from faults[2:4] + places[2:4] + faults[-1:]
    if len(faults) + len(places) < 2:
        yield from range(max(len(lines) - 3, 0), len(lines))


def _has_run(step: Step) -> bool:
    ran = (pb.OUTCOME_SUCCEEDED, pb.OUTCOME_FAILED, pb.OUTCOME_UNKNOWN)
    return step.moment.action == history.ACTION_SHELL and step.moment.outcome in ran
