"""Which of the person's messages is the current request, and what a short reply answers."""

import re

from continuity_service.handoff.pieces import pieces_of
from continuity_service.handoff.quotes import inert
from continuity_service.handoff.record import Record, Step, Turn
from threadline import wording
from threadline.tokens import fit
from threadline.v1.search_pb2 import OUTCOME_INTERRUPTED

_BARE_COMMAND = re.compile(r"/[\w:.-]+(?: --?[\w-]+)*|!.*", re.DOTALL)
_CHOICE = re.compile(r"(?:(?:yes|ok),? )?(?:do )?(?:option )?([a-f1-9])[.)]?", re.IGNORECASE)
_SHORT_REPLY_BYTES = 48
_QUESTION_TOKENS = 36
# An agent often adds a recommendation after its question.
_CLOSING_PIECES = 3


def questions_in(message: Step | None) -> list[str]:
    """The questions with which the agent ends a message."""
    return [text for text in _prose(message)[-_CLOSING_PIECES:] if _is_question(text)]


def _prose(message: Step | None) -> list[str]:
    return [
        piece.text
        for piece in pieces_of(message.moment.text if message else "")
        if not piece.is_pasted
    ]


def _is_question(text: str) -> bool:
    return text.rstrip("*_)\"'").endswith(("?", "？"))


def _chosen_option(reply: str, message: Step | None) -> str:
    """The option that a reply chose.

    For a reply such as "b" or "option 2": the line of the agent's message that it names.
    """
    if not (message and (choice := _CHOICE.fullmatch(reply.strip()))):
        return ""
    label = rf"(?im)^[\s#*-]*(?:option )?\(?{choice[1]}[).:].*"
    options = re.findall(label, message.moment.text)
    return " ".join(piece.text for piece in pieces_of(options[-1])[:1]) if options else ""


def open_questions(record: Record) -> list[str]:
    last = record.turns[-1]
    return questions_in(last.steps[-1]) if last.is_closed else []


def is_short(prompt: Step) -> bool:
    return len(prompt.moment.text.strip().encode()) <= _SHORT_REPLY_BYTES


def question_before(turn: Turn) -> str:
    """What the agent had just asked, if the turn's prompt is too short to stand without it."""
    if not (turn.prompt and is_short(turn.prompt)) or _BARE_COMMAND.fullmatch(
        turn.prompt.moment.text.strip()
    ):
        return ""
    option = _chosen_option(turn.prompt.moment.text, turn.follows)
    return fit(option or " ".join(questions_in(turn.follows)), _QUESTION_TOKENS)


def context_of(answer: Step) -> str:
    """The question or the refused call that an answer belongs to.

    Of what the person said within a turn.
    """
    asked = answer.moment.reply_to
    if asked.question:
        return f'(asked "{fit(inert(asked.question), _QUESTION_TOKENS)}")'
    return f'(refusing "{fit(inert(asked.refused or asked.tool), _QUESTION_TOKENS // 2)}")'


def asks_for_something(turn: Turn) -> bool:
    text = turn.prompt.moment.text.strip() if turn.prompt else ""
    if not text or _BARE_COMMAND.fullmatch(text):
        return False
    return not wording.is_small_talk(text) or bool(
        wording.has_assent(text) and question_before(turn)
    )


def current(record: Record) -> Turn | None:
    """The latest turn that asks for something."""
    asking = (turn for turn in reversed(record.turns) if asks_for_something(turn))
    return next(asking, None) or next(
        (turn for turn in reversed(record.turns) if turn.prompt), None
    )


def overtaken(record: Record) -> Turn | None:
    """The request before the current one, if the agent was still at work on it.

    The current one may be an aside.
    """
    latest = current(record)
    at = record.turns.index(latest) if latest else 0
    before = record.turns[at - 1] if at else None
    if not (before and before.calls and asks_for_something(before)) or before.is_closed:
        return None
    return before if before.calls[-1].moment.outcome != OUTCOME_INTERRUPTED else None


def last_spelled_out(record: Record) -> Turn | None:
    """The latest request that can be understood alone, unlike "commit that" or "yes"."""
    turns = (turn for turn in reversed(record.turns) if turn.prompt and not is_short(turn.prompt))
    return next(filter(asks_for_something, turns), None) or current(record)
