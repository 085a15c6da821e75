"""Lessons with their evidence, and then as lines for an AGENTS.md."""

import shlex
from collections import defaultdict

from gateway_cli.replies import labels
from gateway_cli.terminal import blocks
from gateway_cli.terminal.output import note, say
from threadline.text import count
from threadline.v1.lessons_pb2 import Lesson, LessonsResponse

_REPOS_NAMED = 3


def print_lessons(response: LessonsResponse, command: str) -> None:
    if not response.lessons:
        note("No new instruction or cured mistake recurs in these sessions.")
        return
    for number, lesson in enumerate(response.lessons, 1):
        blocks.prose((f"{number}. ", "cyan"), (lesson.text, "bold"), indent=3)
        _print_evidence(lesson, command)
        say()
    say(("For AGENTS.md or CLAUDE.md, once you have read them:", "bold"))
    by_place = defaultdict(list)
    for lesson in response.lessons:
        by_place[_where_it_belongs(lesson)].append(lesson)
    for place, lessons in by_place.items():
        say()
        say((place, "cyan"))
        for lesson in lessons:
            say(f"- {lesson.text}")


def _where_it_belongs(lesson: Lesson) -> str:
    repos = list(filter(None, lesson.repos))
    if len(repos) == 1:
        return f"In {labels.tilde(repos[0])}:"
    return "In your own file, since it recurs across repositories:" if repos else "Anywhere:"


def _print_evidence(lesson: Lesson, command: str) -> None:
    names = [labels.folder_name(repo) for repo in lesson.repos if repo]
    if len(names) > _REPOS_NAMED:
        names[_REPOS_NAMED:] = [f"{len(names) - _REPOS_NAMED} more"]
    times = f"{count(lesson.count, 'time')} in {count(len(lesson.session_ids), 'session')}"
    summary = " · ".join(filter(None, [lesson.kind, times, ", ".join(names)]))
    blocks.prose("   ", (summary, "dim"), indent=3)
    for one in lesson.evidence:
        day = (f"   {labels.when(one.at, '%Y-%m-%d')} ", "dim")
        if lesson.kind == "mistake":
            blocks.prose(day, f"$ {one.command}", indent=14)
            blocks.prose(" " * 14, (one.quote, "red"), indent=14)
        else:
            refusal = f" (refusing {one.command})" if one.command else ""
            blocks.prose(day, f"“{one.quote}”", (refusal, "dim"), indent=14)
        if one.passed_command:
            mark = "passed outside the sandbox" if "sandbox" in lesson.keywords else "passed"
            blocks.prose(" " * 14, (f"$ {one.passed_command}  [{mark}]", "green"), indent=14)
    first = lesson.evidence[0]
    say((f"   {command} show {shlex.quote(first.short_id)} --around {first.seq}", "dim"))
