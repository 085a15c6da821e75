"""Cuts the part of an event that shows why it matched."""

from collections.abc import Sequence

from search_service.matching import Pattern, Text
from search_service.messages import MASK_MARGIN
from threadline.redaction import MASK, Span, find_secrets, mask

_BEFORE, _WIDTH = 60, 220
_PLACES_COMPARED = 20


def best_place(found: Sequence[list[Span]]) -> Span:
    """The occurrence with the most of the other words near it."""
    places = sorted(span for spans in found for span in spans)

    def company(place: Span) -> int:
        return sum(any(0 <= start - place[0] < _WIDTH - _BEFORE for start, _ in spans) for spans in found)

    return max(places[: _PLACES_COMPARED * 4], key=company, default=(0, 0))


def secrets_near(text: str, place: Span) -> list[Span]:
    start = max(place[0] - MASK_MARGIN, 0)
    found = find_secrets(text[start : place[0] + MASK_MARGIN + _WIDTH])
    return [(begin + start, end + start) for begin, end in found]


def in_secret(text: str, place: Span) -> bool:
    return any(start < place[1] and place[0] < end for start, end in secrets_near(text, place))


def snippet(text: str, place: Span, secrets: list[Span], patterns: Sequence[Pattern]) -> tuple[str, list[Span]]:
    start = max(place[0] - _BEFORE, 0)
    end = min(start + _WIDTH, len(text))
    # Whole words at both ends, where there are spaces to cut at.
    if start:
        start = next((at for at in range(start, place[0]) if text[at].isspace()), start)
    if end < len(text) and (space := text.rfind(" ", max(place[1], end - 30), end)) > 0:
        end = space
    inside = [(max(a, start) - start, min(b, end) - start) for a, b in secrets if a < end and b > start]
    shown = " ".join(mask(text[start:end], inside).split())
    shown = ("…" if start else "") + shown + ("…" if text[end : end + 100].strip() else "")
    searchable = Text(shown)
    spans = sorted(span for pattern in patterns for span in pattern.first(searchable, _PLACES_COMPARED))
    if not spans and inside:
        spans = Pattern.as_typed(MASK).first(searchable, 1)
    apart = [span for before, span in zip([(0, 0), *spans], spans, strict=False) if span[0] >= before[1]]
    return shown, apart
