"""What the person keeps having to say, and the mistakes that agents keep making."""

from gateway_cli.operations.lessons import find_lessons
from gateway_cli.replies import lesson_labels
from gateway_cli.viewer.page import Json, Visit
from gateway_cli.viewer.views.search import choices

_MOST = 500


def lessons(visit: Visit) -> Json:
    found = find_lessons(
        visit.connection, visit.wanted(), _MOST, opens_folders=not visit.is_dropped
    )
    shown = visit.took(found)["lessons"]
    for one, lesson in zip(shown, found.lessons, strict=True):
        one["summary"] = lesson_labels.summary(lesson)
        one["passed_mark"] = lesson_labels.passed_mark(lesson)
    return {
        "lessons": shown,
        "lines_by_place": lesson_labels.lines_by_place(found.lessons),
        **choices(visit),
    }
