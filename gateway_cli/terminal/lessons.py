"""Lessons with their evidence, and then as lines for an AGENTS.md."""

from gateway_cli.replies import labels, lesson_labels
from gateway_cli.system import shell_lines
from gateway_cli.terminal import blocks
from gateway_cli.terminal.output import note, say
from threadline.v1.lessons_pb2 import Lesson, LessonsResponse


def print_lessons(response: LessonsResponse, command: str) -> None:
    if not response.lessons:
        if not any(notice.kind == "nothing_relevant" for notice in response.notices):
            note("No new instruction or cured mistake recurs in these sessions.")
        return
    for number, lesson in enumerate(response.lessons, 1):
        blocks.prose((f"{number}. ", "cyan"), (lesson.text, "bold"), indent=3)
        _print_evidence(lesson, command)
        say()
    say(("For AGENTS.md or CLAUDE.md, once you have read them:", "bold"))
    for place, lines in lesson_labels.lines_by_place(response.lessons).items():
        say()
        say((place, "cyan"))
        for line in lines:
            say(line)


def _print_evidence(lesson: Lesson, command: str) -> None:
    blocks.prose("   ", (lesson_labels.summary(lesson), "dim"), indent=3)
    for one in lesson.evidence:
        day = (f"   {labels.when(one.at, '%Y-%m-%d')} ", "dim")
        if lesson.kind == "mistake":
            blocks.prose(day, f"$ {one.command}", indent=14)
            blocks.prose(" " * 14, (one.quote, "red"), indent=14)
        else:
            refusal = f" (refusing {one.command})" if one.command else ""
            blocks.prose(day, f"“{one.quote}”", (refusal, "dim"), indent=14)
        if one.passed_command:
            mark = lesson_labels.passed_mark(lesson)
            blocks.prose(" " * 14, (f"$ {one.passed_command}  [{mark}]", "green"), indent=14)
    first = lesson.evidence[0]
    say((f"   {command} show {shell_lines.hint(first.short_id)} --around {first.seq}", "dim"))
