"""Fits a conversation to a context, giving up first what the next reply needs least."""

import json

from continuity_service.port import payloads
from continuity_service.port.conversation import NOTED, Call, Turn
from threadline import tokens
from threadline.errors import usage
from threadline.text import count, one_line
from threadline.wording import is_small_talk

_FRAMING_TOKENS = 12
_KEPT_OF_A_PAYLOAD = 300
_RECENT_CALLS = 5
# Of the budget: for the note on what was left out, and for any one text of the last turn.
_NOTE_SHARE, _TEXT_SHARE = 0.25, 0.15
_QUOTED_PROMPT_TOKENS = 150


def size(turn: Turn) -> int:
    return _size(turn.prompt) + _size(turn.answer) + sum(map(_call_size, turn.calls))


def fit(turns: list[Turn], budget: int, earlier: list[Turn]) -> list[str]:
    """Shorten a conversation until it fits the budget.

    Changes `turns`, and returns the losses.

    `earlier` were left out already, and hold only their prompts.
    """
    total = sum(map(size, turns))
    room = budget
    if earlier:
        room -= int(budget * _NOTE_SHARE)
    calls = [call for turn in turns for call in turn.calls]
    shortened = 0
    dropped_calls = 0

    def shorten(which: list[Call]) -> None:
        nonlocal total, shortened
        for call in which:
            if (
                total > room
                and (before := _call_size(call))
                and payloads.shorten(call, _KEPT_OF_A_PAYLOAD)
            ):
                total = total + _call_size(call) - before
                shortened = shortened + 1

    shorten(calls[:-_RECENT_CALLS])
    # The latest payloads outrank the oldest turns, unless they would not fit even without them.
    if total > room and sum(map(size, _recent(turns))) > budget - int(budget * _NOTE_SHARE):
        shorten(calls[-_RECENT_CALLS:])
    left_out = list(earlier)
    if total > room:
        room = budget - int(budget * _NOTE_SHARE)
    while total > room and len(turns) > 1:
        total -= size(turns[0])
        left_out.append(turns.pop(0))
    last = turns[-1]
    shorten(last.calls)
    cut_texts = 0
    if total > room:
        cut_texts = _cut_texts(last, int(budget * _TEXT_SHARE))
        total = size(last)
    while total > room and last.calls:
        total = total - _call_size(last.calls.pop(0))
        dropped_calls = dropped_calls + 1
    if left_out:
        turns.insert(0, _note(left_out, int(budget * _NOTE_SHARE)))
    if sum(map(size, turns)) > budget:
        raise usage(f"{budget:,} tokens cannot hold even the last turn.", "Give a larger --budget.")
    losses = {
        "older tool payload, shortened": shortened,
        "earlier turn": len(left_out),
        "message, shortened": cut_texts,
        "tool call": dropped_calls,
    }
    return [
        f"{_counted(number, noun)}, to fit {budget:,} tokens"
        for noun, number in losses.items()
        if number
    ]


def _recent(turns: list[Turn]) -> list[Turn]:
    """The recent turns. From the turn that holds the first of the latest calls."""
    places = [place for place, turn in enumerate(turns) for _ in turn.calls][-_RECENT_CALLS:]
    return turns[places[0] :] if places else []


def _cut_texts(turn: Turn, most: int) -> int:
    """Shorten the longest texts. Returns how many were cut."""
    whole = [turn.prompt, turn.answer, *(call.preface for call in turn.calls)]
    cut = [tokens.fit(text, most) for text in whole]
    turn.prompt, turn.answer, *prefaces = cut
    for call, preface in zip(turn.calls, prefaces, strict=True):
        call.preface = preface
    return sum(before != after for before, after in zip(whole, cut, strict=True))


def _note(left_out: list[Turn], room: int) -> Turn:
    """The turn that replaces those left out.

    The last summary and the person's words stand in for the turns: the first prompt, then the
    latest.
    """
    note = Turn("Earlier turns are left out to fit the context.", answer=NOTED, is_summary=True)
    if summary := next((turn.prompt for turn in reversed(left_out) if turn.is_summary), ""):
        note.prompt += "\n\n" + tokens.fit(summary, room // 2)
    asked = [
        turn.prompt for turn in left_out if not (turn.is_summary or is_small_talk(turn.prompt))
    ]
    heading = "\n\nIn them, the person said, among other things:"
    kept = {}
    room -= size(note) + tokens.estimate(heading)
    for number in [0, *range(len(asked) - 1, 0, -1)][: len(asked)]:
        line = "\n- " + tokens.fit(
            one_line(asked[number], 4000), min(_QUOTED_PROMPT_TOKENS, max(room - 4, 0))
        )
        if (room := room - tokens.estimate(line) - 1) < 0:
            break
        kept[number] = line
    if kept:
        note.prompt += heading + "".join(line for _, line in sorted(kept.items()))
    return note


def _call_size(call: Call) -> int:
    given = json.dumps(call.arguments, ensure_ascii=False)
    return _size(call.preface) + _size(f"{call.id} {call.name} {given}") + _size(call.output)


def _size(text: str) -> int:
    return tokens.estimate(text) + _FRAMING_TOKENS if text else 0


def _counted(number: int, noun: str) -> str:
    head, comma, rest = noun.partition(",")
    return count(number, head) + (rest if comma else "")
