"""The commits, pushes and pull requests that the calls and their results show."""

import re
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from continuity_service.handoff.quotes import code, inert
from continuity_service.handoff.record import Record, Step
from threadline.system.shell_commands import commands_of, proven_by
from threadline.v1 import history_pb2 as history
from threadline.v1 import search_pb2 as pb

_ANNOUNCED = re.compile(
    r"^\[([^\]\n]+?)(?: \(root-commit\))? ([0-9a-f]{7,40})\] (.*)", re.MULTILINE
)
_PULL_REQUEST = re.compile(r"https://[\w.-]+/[\w./-]+/(?:pull|merge_requests)/\d+")
_PUSHED_BRANCH = re.compile(
    r"^ *[*+]? *(?:\[new \w+\]|[0-9a-f]+\.\.\.?[0-9a-f]+) +\S+ -> (\S+)", re.MULTILINE
)
_SUBJECT_WIDTH = 80


class Kind(StrEnum):
    COMMITTED = "committed"
    PUSHED = "pushed"
    OPENED = "opened"
    RAN = "ran"


class Delivery(NamedTuple):
    kind: Kind
    text: str
    """A commit's subject, a branch, a pull request's address, or a command."""
    commit: str = ""
    branch: str = ""

    @property
    def line(self) -> str:
        is_code = self.kind in (Kind.COMMITTED, Kind.RAN)
        text = code(self.text, _SUBJECT_WIDTH) if is_code else inert(self.text)
        place = f"{self.commit} on {inert(self.branch)}: " if self.commit else ""
        return f"{self.kind.capitalize()} {place}{text}"


def of(record: Record) -> list[tuple[Step, Delivery]]:
    """Each commit, push and pull request, with the call that made it. Oldest first."""
    return [(step, one) for step in record.calls for one in _shown_by(step)]


def commits(step: Step) -> bool:
    return "commit" in step.moment.text and any(
        one.kind == Kind.COMMITTED for one in _shown_by(step)
    )


def _shown_by(step: Step) -> Iterator[Delivery]:
    moment = step.moment
    has_passed = moment.outcome == pb.OUTCOME_SUCCEEDED
    if moment.action != history.ACTION_SHELL:
        if (
            has_passed
            and "create_pull_request" in moment.text
            and (address := _PULL_REQUEST.search(moment.output))
        ):
            yield Delivery(Kind.OPENED, address[0])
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
            yield Delivery(Kind.COMMITTED, subject, commit, branch)
        if not announced:
            yield from (Delivery(Kind.COMMITTED, subject) for subject in _subjects(proven))
    pushes = [
        words for words in proven if words[:2] == ["git", "push"] and "--dry-run" not in words
    ]
    if "git push" in ran:
        for branch in _PUSHED_BRANCH.findall(moment.output)[-1:]:
            if not any(branch in words for words in pushes):
                pushes = []  # They would not say which branch it was.
                yield Delivery(Kind.PUSHED, branch)
    if "gh pr create" in ran and has_passed and (addresses := _PULL_REQUEST.findall(moment.output)):
        yield Delivery(Kind.OPENED, addresses[-1])
    merges = [words for words in proven if words[:3] == ["gh", "pr", "merge"]]
    for words in [*filter(_rewrites_history, proven), *pushes, *merges]:
        yield Delivery(Kind.RAN, " ".join(words))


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
