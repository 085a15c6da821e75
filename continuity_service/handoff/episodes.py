"""One session in a few lines, from the same evidence as a handoff."""

from continuity_service.handoff import checks, facts, requests, stops
from continuity_service.handoff.pieces import prose_of
from continuity_service.handoff.quotes import relative
from continuity_service.handoff.record import Record, Turn
from threadline.text import one_line
from threadline.v1 import continuity_pb2 as pb

_WIDTH = 300
_FILES, _FAILURES = 20, 5


def episode(record: Record) -> pb.Episode:
    session = record.sessions[-1]
    folder = session.worktree or session.cwd
    answered = next((turn for turn in reversed(record.turns) if turn.replies), None)
    # With no room to say how old a failure is, only those of the current request are named.
    current = requests.current(record)
    since = current.prompt.position if current and current.prompt else 0
    failures = [
        ": ".join([checks.failure(step, folder), *checks.error_lines(step.moment.output)[:2]])
        for step in checks.failing(record)
        if step.position >= since
    ]
    return pb.Episode(
        session=session,
        goal=request_of(requests.last_spelled_out(record)),
        latest_request=request_of(current),
        last_words=one_line(prose_of(answered.closing.moment.text), _WIDTH) if answered else "",
        files=[relative(path, folder) for path in facts.edited_files(record)[:_FILES]],
        open_items=[one_line(todo.text, _WIDTH) for todo in stops.open_todos(record)[1]],
        unresolved_errors=[one_line(text, _WIDTH) for text in failures[:_FAILURES]],
    )


def summary(about: pb.Episode) -> str:
    parts = {
        "Request": about.goal,
        "Latest request": "" if about.latest_request == about.goal else about.latest_request,
        "The agent last said": about.last_words,
        "Files changed": ", ".join(about.files),
        "Open": "; ".join(about.open_items),
        "Failed on its last run": "; ".join(about.unresolved_errors),
    }
    return "\n".join(f"{name}: {text}" for name, text in parts.items() if text)


def request_of(turn: Turn | None) -> str:
    if not (turn and turn.prompt):
        return ""
    question = requests.question_before(turn)
    return one_line(
        prose_of(turn.prompt.moment.text) + (f' (asked "{question}")' if question else ""), _WIDTH
    )
