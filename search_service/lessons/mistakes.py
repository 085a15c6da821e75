"""Finds the failures that recur in several sessions and have one cure."""

import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from search_service.lessons.cures import Change, Cure, Way, cures_of
from search_service.lessons.failures import Failure, Run, worth_reading
from search_service.lessons.findings import Finding, Sighting, code

# Twice is often chance: an agent guesses a flag, and is corrected at once.
_FEWEST_SESSIONS = 3
_TRIES_IN_A_SESSION, _MOST_TRIES = 2, 200
_LONGEST_EXAMPLE = 60
_SUBCOMMAND = re.compile(r"[a-z][a-z:-]*")
_FOLDERS = re.compile(r"(?<![\w:/])(?:/[^\s/'\"]+){2,}(?=/)")


def mistakes(db: sqlite3.Connection, calls: Sequence[sqlite3.Row]) -> Iterator[Finding]:
    """`calls` are failed shell calls, newest first."""
    alike: dict[tuple[str, str], list[Failure]] = defaultdict(list)
    failures = worth_reading(db, calls)
    for failure in failures:
        for program in failure.programs:
            alike[program, failure.signature].append(failure)
    cured = _by_cure(db, failures, alike)
    taken: set[Failure] = set()
    for change in sorted(cured, key=lambda one: -len(_sessions(cured[one]))):
        cures = {one: cure for one, cure in cured[change].items() if one not in taken}
        # The same error counts also where the agent gave up, or went another way.
        met = dict.fromkeys(cures)
        for signature in dict.fromkeys(one.signature for one in cures):
            same = alike[change.program, signature]
            met.update(dict.fromkeys(one for one in same if one not in taken))
        is_plain = change.way != Way.PREPARED and any(one.is_misuse for one in cures)
        is_cure_sure = is_plain or len(_sessions(cures)) > 1
        if is_cure_sure and len(_sessions(met)) >= _FEWEST_SESSIONS:
            taken.update(met)
            yield _finding(change, cures, list(met))


def _by_cure(
    db: sqlite3.Connection, failures: list[Failure], alike: dict[tuple[str, str], list[Failure]]
) -> dict[Change, dict[Failure, Cure]]:
    recurring = {key[1] for key, same in alike.items() if len(_sessions(same)) >= _FEWEST_SESSIONS}
    cured: dict[Change, dict[Failure, Cure]] = defaultdict(dict)
    tries = Counter[tuple[int, str]]()
    # A cure is dear to look for, so the likeliest lessons come first.
    for failure in sorted(failures, key=lambda one: not one.is_misuse):
        if tries.total() == _MOST_TRIES:
            break
        key = failure.call["session"], failure.signature
        if tries[key] < _TRIES_IN_A_SESSION and (failure.is_misuse or key[1] in recurring):
            tries[key] += 1
            for cure in cures_of(db, failure):
                cured[cure.change][failure] = cure
    return cured


def _finding(change: Change, cures: dict[Failure, Cure], met: list[Failure]) -> Finding:
    # The commonest error, with its shortest command, makes the clearest example.
    spread = Counter(one.signature for one in met)
    example = min(cures, key=lambda one: (-spread[one.signature], len(str(cures[one].passed))))
    cure = cures[example]
    failed, passed = str(cure.failed), str(cure.passed)
    is_constant = len({str(one.passed) for one in cures.values()}) == 1
    if change.way == Way.REWRITTEN and not (is_constant and len(passed) <= _LONGEST_EXAMPLE):
        failed, passed = _general(cure.failed, change), _general(cure.passed, change)
    failed, passed, error = code(failed), code(passed), code(_FOLDERS.sub("…", example.error))
    keywords = [change.program, *(change.added or change.removed)]
    if change.way == Way.UNSANDBOXED:
        commands = Counter(code(_name(one)) for one in cures.values())
        names = ", ".join(name for name, _ in commands.most_common(4))
        text = f"Ask to run {names} outside the sandbox, which denies what it needs."
        keywords.append("sandbox")
    elif change.way == Way.QUOTED:
        text = f"Quote arguments with `*`, `?` or `[`, as in {passed}. zsh takes them for globs."
        keywords = ["zsh", "quote"]
    elif change.way == Way.PREPARED:
        text = f"Run {passed} before {failed}. That has cured {error}."
    else:
        text = f"Run {passed}, not {failed}, which fails with {error}."
    sightings = []
    for one in dict.fromkeys([example, *met]):
        if one in cures:
            commands_run = str(cures[one].failed), _what_passed(cures[one])
        else:
            suspect = min(one.suspects, key=lambda run: run.program != change.program)
            commands_run = str(suspect), ""
        sightings.append(Sighting(one.call, one.error, *commands_run))
    # A failure with its cure is the better evidence.
    sightings.sort(key=lambda one: not one.passed_command)
    return Finding("mistake", text, sightings, keywords, str(cure.passed))


def _what_passed(cure: Cure) -> str:
    if cure.change.way == Way.PREPARED:
        return f"{cure.passed}; {cure.failed}"
    return str(cure.passed)


def _general(run: Run, change: Change) -> str:
    """The command without the arguments of one day: `gh pr diff --stat`."""
    words = list(run.wrapping)
    rest = run.words[len(words) :]
    words += takewhile(_SUBCOMMAND.fullmatch, rest[:2])
    words += [word for word in run.words[len(words) :] if word in (*change.removed, *change.added)]
    return " ".join(words)


def _name(cure: Cure) -> str:
    """The program and its subcommand."""
    program, *arguments = cure.failed.core.words
    return f"{program} {arguments[0]}" if arguments and arguments[0].isalpha() else program


def _sessions(failures: Iterable[Failure]) -> set[int]:
    return {one.call["session"] for one in failures}
