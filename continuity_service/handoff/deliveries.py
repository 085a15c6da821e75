"""The commits, pushes and pull requests that the calls and their results show."""

import re
from collections.abc import Iterator

from continuity_service.handoff.quotes import code, inert
from continuity_service.handoff.record import Record, Step
from threadline.system.shell_commands import commands_of, proven_by
from threadline.v1 import history_pb2 as history
from threadline.v1 import search_pb2 as pb

_COMMITTED = "Committed"
_ANNOUNCED = re.compile(
    r"^\[([^\]\n]+?)(?: \(root-commit\))? ([0-9a-f]{7,40})\] (.*)", re.MULTILINE
)
_PULL_REQUEST = re.compile(r"https://[\w.-]+/[\w./-]+/(?:pull|merge_requests)/\d+")
_PUSHED_BRANCH = re.compile(
    r"^ *[*+]? *(?:\[new \w+\]|[0-9a-f]+\.\.\.?[0-9a-f]+) +\S+ -> (\S+)", re.MULTILINE
)
_SUBJECT_WIDTH = 80


def of(record: Record) -> list[tuple[Step, str]]:
    """Each commit, push and pull request, with the call that made it. Oldest first."""
    return [(step, text) for step in record.calls for text in _shown_by(step)]


def commits(step: Step) -> bool:
    return "commit" in step.moment.text and any(
        text.startswith(_COMMITTED) for text in _shown_by(step)
    )


def _shown_by(step: Step) -> Iterator[str]:
    moment = step.moment
    has_passed = moment.outcome == pb.OUTCOME_SUCCEEDED
    if moment.action != history.ACTION_SHELL:
        if (
            has_passed
            and "create_pull_request" in moment.text
            and (address := _PULL_REQUEST.search(moment.output))
        ):
            yield f"Opened {address[0]}"
        return
    if "git" not in moment.text and "gh " not in moment.text:
        return
    ran = {
        " ".join(command.words[:length])
        for command in commands_of(moment.text)
        for length in (2, 3)
    }
    proven = [command.words for command in proven_by(moment.text)] if has_passed else []
    if "git commit" in ran or "git cherry-pick" in ran:
        announced = _ANNOUNCED.findall(moment.output)
        for branch, commit, subject in announced:
            yield f"{_COMMITTED} {commit} on {inert(branch)}: {code(subject, _SUBJECT_WIDTH)}"
        if not announced:
            yield from (
                f"{_COMMITTED} {code(subject, _SUBJECT_WIDTH)}" for subject in _subjects(proven)
            )
    pushes = [
        words for words in proven if words[:2] == ["git", "push"] and "--dry-run" not in words
    ]
    if "git push" in ran:
        for branch in _PUSHED_BRANCH.findall(moment.output)[-1:]:
            if not any(branch in words for words in pushes):
                pushes = []  # They would not say which branch it was.
                yield f"Pushed {inert(branch)}"
    if "gh pr create" in ran and has_passed and (addresses := _PULL_REQUEST.findall(moment.output)):
        yield f"Opened {addresses[-1]}"
    merges = [words for words in proven if words[:3] == ["gh", "pr", "merge"]]
    for words in [*filter(_rewrites_history, proven), *pushes, *merges]:
        yield f"Ran {code(' '.join(words), _SUBJECT_WIDTH)}"


def _rewrites_history(words: list[str]) -> bool:
    """Whether a git command rewrites commits.

    After one of these, the commits that are listed before it may have other hashes.
    """
    if words[:2] == ["git", "commit"]:
        return "--amend" in words
    is_reset = words[:2] == ["git", "reset"] and ("--soft" in words or "--hard" in words)
    return is_reset or (
        words[:2] in (["git", "rebase"], ["git", "filter-branch"]) and "--abort" not in words
    )


def _subjects(commands: list[list[str]]) -> Iterator[str]:
    """The subjects given on `git commit` lines. Of commits that passed without a word."""
    for words in commands:
        if words[:2] == ["git", "commit"] and "--dry-run" not in words:
            given = [
                text
                for option, text in zip(words, words[1:], strict=False)  # noqa: RUF007
                if re.fullmatch(r"-\w*m", option)
            ]
            lines = [
                line
                for text in given[:1]
                for line in text.split("\n")
                if line.strip() and "$(" not in line
            ]
            yield from lines[:1]
