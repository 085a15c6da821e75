"""Lessons in words, for every front end."""

from collections import defaultdict
from collections.abc import Iterable

from gateway_cli.replies import labels
from threadline.text import count
from threadline.v1.lessons_pb2 import Lesson

_REPOS_NAMED = 3


def summary(lesson: Lesson) -> str:
    """Its kind, and how often and where it recurs."""
    names = [labels.folder_name(repo) for repo in lesson.repos if repo]
    if len(names) > _REPOS_NAMED:
        names[_REPOS_NAMED:] = [f"{len(names) - _REPOS_NAMED} more"]
    times = f"{count(lesson.count, 'time')} in {count(len(lesson.session_ids), 'session')}"
    return " · ".join(filter(None, [lesson.kind, times, ", ".join(names)]))


def passed_mark(lesson: Lesson) -> str:
    return "passed outside the sandbox" if "sandbox" in lesson.keywords else "passed"


def lines_by_place(lessons: Iterable[Lesson]) -> dict[str, list[str]]:
    """The lines for an AGENTS.md, under words that say which file they belong in."""
    lines = defaultdict(list)
    for lesson in lessons:
        lines[_where_it_belongs(lesson)].append(f"- {lesson.text}")
    return lines


def _where_it_belongs(lesson: Lesson) -> str:
    repos = list(filter(None, lesson.repos))
    if len(repos) == 1:
        return f"In {labels.tilde(repos[0])}:"
    return "In your own file, since it recurs across repositories:" if repos else "Anywhere:"
