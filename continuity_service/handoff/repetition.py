"""Makes a sentence wait for room when the page would already hold most of its words."""

import heapq
from collections.abc import Sequence

from continuity_service.handoff.passages import Passage
from threadline.wording import terms

# A sentence that brings a new word for every so many tokens keeps its level.
# One that brings none waits longest.
_TOKENS_FOR_A_NEW_WORD = 6.0
_LONGEST_DELAY = 3.0
_LINE_TOKENS = 4


def delay(passages: Sequence[Passage]) -> None:
    """Raises the level of each piece that repeats others.

    Goes through the pieces as a growing page would take them, so the result holds for every budget.
    """
    pieces = [piece for passage in passages for piece in passage.pieces]
    first_levels = [piece.level for piece in pieces]
    words = [terms(piece.text) for piece in pieces]
    waiting = [(level, number) for number, level in enumerate(first_levels)]
    heapq.heapify(waiting)
    on_the_page: set[str] = set()
    while waiting:
        level, number = heapq.heappop(waiting)
        piece = pieces[number]
        news = len(words[number] - on_the_page)
        wanted = (piece.tokens + _LINE_TOKENS) / _TOKENS_FOR_A_NEW_WORD
        piece.level = first_levels[number] * min(max(wanted / max(news, 0.1), 1), _LONGEST_DELAY)
        if piece.level > level:
            heapq.heappush(waiting, (piece.level, number))
        else:
            on_the_page |= words[number]
