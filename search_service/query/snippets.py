"""Cuts the part of an event that shows why it matched."""

from bisect import bisect_left
from collections.abc import Sequence

from search_service.query.matches import Pattern, Text
from search_service.replies.excerpts import MASK_MARGIN
from threadline.redaction import MASK, Span, mask, secrets_around

_BEFORE, _WIDTH = 60, 220
_PLACES_COMPARED = 20
# Places are asked about in order, so one look for secrets serves the next few too.
_AHEAD = 2_000


def best_place(found: Sequence[list[Span]]) -> Span:
    """The occurrence with the most of the other words near it."""
    places = sorted(span for spans in found for span in spans)
    starts = [[start for start, _ in spans] for spans in found]

    def company(place: Span) -> int:
        return sum(
            [
                bisect_left(each, place[0]) < bisect_left(each, place[0] + _WIDTH - _BEFORE)
                for each in starts
            ]
        )

    return max(places[: _PLACES_COMPARED * 4], key=company, default=(0, 0))


class Secrets:
    """Looks for a text's secrets only around the places that are asked about."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._searched, self._found = (0, 0), list[Span]()

    def near(self, place: Span) -> list[Span]:
        shown = (max(place[0] - _BEFORE, 0), place[1] + _WIDTH)
        if shown[0] < self._searched[0] or shown[1] > self._searched[1]:
            self._searched = (shown[0], shown[1] + _AHEAD)
            self._found = secrets_around(self._text, self._searched, MASK_MARGIN)
        return self._found

    def touch(self, place: Span) -> bool:
        return any(start < place[1] and place[0] < end for start, end in self.near(place))


def snippet(
    text: str, place: Span, secrets: list[Span], patterns: Sequence[Pattern]
) -> tuple[str, list[Span]]:
    start = max(place[0] - _BEFORE, 0)
    end = min(start + _WIDTH, len(text))
    # Whole words at both ends, where there are spaces to cut at.
    if start:
        start = next((at for at in range(start, place[0]) if text[at].isspace()), start)
    if end < len(text) and (space := text.rfind(" ", max(place[1], end - 30), end)) > 0:
        end = space
    inside = [
        (max(a, start) - start, min(b, end) - start) for a, b in secrets if a < end and b > start
    ]
    shown = " ".join(mask(text[start:end], inside).split())
    shown = ("…" if start else "") + shown + ("…" if text[end : end + 100].strip() else "")
    searchable = Text(shown)
    spans = sorted(
        span for pattern in patterns for span in pattern.first(searchable, _PLACES_COMPARED)
    )
    if not spans and inside:
        spans = Pattern.as_typed(MASK).first(searchable, 1)
    apart = [
        span for before, span in zip([(0, 0), *spans], spans, strict=False) if span[0] >= before[1]
    ]
    return shown, apart
