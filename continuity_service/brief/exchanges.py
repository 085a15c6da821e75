"""Sums a session's turns up as its few chief requests, each with what came of it."""

import re

from continuity_service.handoff import deliveries, requests
from continuity_service.handoff.episodes import request_of
from continuity_service.handoff.pieces import pieces_of
from continuity_service.handoff.quotes import relative
from continuity_service.handoff.record import Record, Turn
from threadline import wording
from threadline.text import one_line
from threadline.v1 import continuity_pb2 as pb
from threadline.v1.history_pb2 import ORIGIN_AGENT

_MOST = 4
_ASKED_WIDTH, _ANSWER_WIDTH = 160, 220
_CALLS_OF_AN_EDIT = 3
_LONGEST_NOD = 8
# A table's row or a drawn rule says nothing on one line.
_LAYOUT = re.compile(r"^(?:\s*\|.*|.*[─━═]{5}.*)$", re.MULTILINE)
_SENTENCE_BEFORE_A_LEAD_IN = re.compile(r"(.{12,}[.!?。！])\s[^.!?。！]*[:：]")

Exchange = list[Turn]


def chief_ones(record: Record) -> tuple[list[pb.Exchange], int]:
    """Those that led to most work, in order, and how many others there are."""
    every = _exchanges(record)
    chief = sorted(every, key=lambda turns: sum(map(_work, turns)), reverse=True)[:_MOST]
    return [_told(turns) for turns in every if turns in chief], len(every) - len(chief)


def _exchanges(record: Record) -> list[Exchange]:
    found: list[Exchange] = []
    for turn in record.turns:
        if found and _only_goes_on(turn, found[-1][0]):
            found[-1].append(turn)
        elif turn.calls or requests.asks_for_something(turn):
            found.append([turn])
    return found


def _only_goes_on(turn: Turn, request: Turn) -> bool:
    """Whether its prompt is no request of its own, as "yes", "option 2" and "commit it" are not."""
    if not turn.prompt:
        return False
    text = turn.prompt.moment.text.strip()
    if turn.prompt.moment.origin == ORIGIN_AGENT or request_of(turn) == request_of(request):
        return True
    if not requests.is_short(turn.prompt):
        return False
    is_nod = len(text.encode()) <= _LONGEST_NOD and not text.startswith("/")
    only_commits = not turn.edits and any(map(deliveries.commits, turn.calls))
    return (
        is_nod
        or only_commits
        or wording.is_small_talk(text)
        or bool(requests.question_before(turn))
    )


def _work(turn: Turn) -> int:
    return 1 + len(turn.calls) + _CALLS_OF_AN_EDIT * len(turn.edits)


def _told(turns: Exchange) -> pb.Exchange:
    first = turns[0].prompt or turns[0].steps[0]
    ended = [turn for turn in reversed(turns) if turn.is_closed]
    closed = next((turn for turn in ended if turn.edits), max(ended, key=_work, default=None))
    folder = first.session.worktree or first.session.cwd
    return pb.Exchange(
        seq=first.moment.seq,
        at=first.moment.at if first.moment.HasField("at") else None,
        asked=one_line(relative(request_of(turns[0]), folder), _ASKED_WIDTH),
        answer=_opening(relative(closed.closing.moment.text, folder)) if closed else "",
    )


def _opening(message: str) -> str:
    """Its first sentences, as many as fit whole."""
    pieces = pieces_of(_LAYOUT.sub("", message))
    first, *others = [one.text for one in pieces if not one.is_pasted] or [message]
    for sentence in others:
        if len(first) + len(sentence) >= _ANSWER_WIDTH:
            break
        first += f" {sentence}"
    if dangling := _SENTENCE_BEFORE_A_LEAD_IN.fullmatch(first):
        first = dangling[1]
    return one_line(first.rstrip(":："), _ANSWER_WIDTH)
