"""Shares a budget among passages.

All of them grow together, each as fast as its weight says, until it is spent.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from continuity_service.handoff.pieces import Piece
from continuity_service.handoff.record import Step
from threadline.errors import usage
from threadline.tokens import estimate

PERSON, AGENT = "Person", "Agent"
# What a passage costs before its first word.
# It makes light passages wait, in place of each getting a scrap.
_ENTRY_TOKENS = 28
_LEAST_ROOM = 4


@dataclass(slots=True, eq=False)
class Passage:
    """One line of a page: a message, or a fact."""

    pieces: list[Piece]
    step: Step | None = None
    voice: str = ""
    """PERSON or AGENT, or empty for what the events prove."""
    preface: str = ""
    """It stands before the pieces, whole, whenever one of them is kept."""
    separator: str = " "

    @property
    def is_kept(self) -> bool:
        return any(piece.is_kept for piece in self.pieces)

    def weigh(self, weight: float, order: Iterable[Piece] | None = None) -> "Passage":
        """Gives each piece its level, and returns the passage.

        `order` is that in which the pieces are wanted.
        """
        spent = _ENTRY_TOKENS + estimate(self.preface) / 2
        if order is None:
            order = self.pieces
        for piece in order:
            piece.level = (spent + piece.tokens / 2) / weight
            spent += piece.tokens
        return self

    def text(self, pointer: str = "") -> str:
        """The kept pieces, as one line.

        An ellipsis stands wherever something was left out, and the pointer after the first of them.
        """
        parts: list[str] = []
        for piece in self.pieces:
            if piece.is_kept:
                parts.append(piece.text)
            elif parts[-1:] != ["…"]:
                parts.append("…")
        if "…" in parts:
            parts[parts.index("…")] += pointer
        return f"{self.preface} {self.separator.join(parts)}".strip()


@dataclass(eq=False)
class Section:
    heading: str
    passages: list[Passage] = field(default_factory=list)

    @property
    def kept(self) -> list[Passage]:
        return [passage for passage in self.passages if passage.is_kept]


def fact(
    texts: Iterable[str],
    weight: float,
    step: Step | None = None,
    preface: str = "",
    separator: str = " ",
) -> Passage:
    pieces = [Piece(text, place) for place, text in enumerate(texts)]
    return Passage(pieces, step, preface=preface, separator=separator).weigh(weight)


def fitted(
    sections: Sequence[Section],
    budget: int,
    page: Callable[[], str],
    label: Callable[[Passage], str],
) -> str:
    """Keeps what fits, and returns the page. `label` gives what stands before a passage's text."""
    waiting = [
        (piece, passage, section)
        for section in sections
        for passage in section.passages
        for piece in passage.pieces
    ]
    waiting.sort(key=lambda entry: entry[0].level)
    for piece, _, _ in waiting:
        piece.is_kept = False
    kept: list[Piece] = []
    # A piece's price is a cautious guess, so what the page really leaves is offered again.
    while (room := budget - estimate(page())) > _LEAST_ROOM and (
        more := _keep(waiting, room, label)
    ):
        kept += more
    while estimate(text := page()) > budget:
        if not kept:
            raise usage(
                f"{budget} tokens cannot hold even the frame of this text.",
                "Give a larger --budget.",
            )
        kept.pop().is_kept = False
    return text


def _keep(
    waiting: list[tuple[Piece, Passage, Section]], room: int, label: Callable[[Passage], str]
) -> list[Piece]:
    kept = []
    begun: set[object] = {one for piece, *holders in waiting if piece.is_kept for one in holders}
    full: set[Passage | str] = set()
    for piece, passage, section in waiting:
        # The person's words are kept strictly by level, which is what keeps a reversal with what it
        # reverses.
        queue = PERSON if passage.voice == PERSON else passage
        if piece.is_kept or queue in full:
            continue
        price = piece.tokens + 1
        if passage not in begun:
            price += estimate(f"{label(passage)} {passage.preface}") + 2
        if section not in begun:
            price += estimate(section.heading) + 4
        if price > room:
            full.add(queue)
            continue
        piece.is_kept, room = True, room - price
        begun |= {passage, section}
        kept.append(piece)
        if room <= _LEAST_ROOM:
            break
    return kept
