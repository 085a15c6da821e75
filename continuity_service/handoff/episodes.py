"""One session in a few lines, from the same evidence as a handoff."""

from continuity_service.handoff.instructions import Instructions
from continuity_service.handoff.record import Record, Step
from continuity_service.handoff.sections import relative
from continuity_service.handoff.sentences import prose_of
from continuity_service.handoff.work import Work
from threadline.text import one_line
from threadline.v1 import continuity_pb2 as pb

_WIDTH = 300
_FILES = 20


def episode(record: Record) -> pb.Episode:
    said, session = Instructions(record), record.sessions[-1]
    work = Work(record, said)
    plan = [item.text.partition("] ")[2] for item in work.plan() if item.score and not item.voice]
    files = dict.fromkeys(file.path for outline in reversed(record.outlines) for file in outline.files)
    return pb.Episode(
        session=session,
        goal=_words(said.goal),
        latest_request=_words(said.latest),
        last_words=_words(record.replies[-1] if record.replies else None),
        files=[relative(path, session.worktree or session.cwd) for path in list(files)[:_FILES]],
        open_items=[one_line(text, _WIDTH) for text in plan or [item.text for item in work.next_steps()[-2:]]],
        unresolved_errors=[
            one_line(": ".join(filter(None, [one.text, one.detail])), _WIDTH) for one in work.errors[:5]
        ],
    )


def summary(about: pb.Episode) -> str:
    parts = {
        "Goal": about.goal,
        "Latest request": about.latest_request * (about.latest_request != about.goal),
        "The agent last said": about.last_words,
        "Files changed": ", ".join(about.files),
        "Open": "; ".join(about.open_items),
        "Unresolved": "; ".join(about.unresolved_errors),
    }
    return "\n".join(f"{name}: {text}" for name, text in parts.items() if text)


def _words(step: Step | None) -> str:
    return one_line(prose_of(step.moment.text), _WIDTH) if step else ""
