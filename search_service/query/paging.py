"""One page of a search's hits, and the cursor that leads to the next.

A cursor holds what was already shown, not a position. The next page is the best of the rest, so
nothing is skipped or repeated however the index has changed in between.
"""

from search_service.query.hits import Found
from threadline.rpc import cursors
from threadline.v1 import search_pb2 as pb

EVENTS_TRIED = 8


class Page:
    def __init__(self, request: pb.SearchRequest, events_shown: int) -> None:
        self.events_shown = events_shown
        """How many of a session's events its hit gives."""
        self.limit = cursors.page_size(request.limit, default=10, largest=500)
        self.unit = "id" if request.session else "session"
        """The index field that tells hits apart: within one session, each event is a hit."""
        self.groups: dict[int, list[Found]] = {}
        """Each hit's events, in the order of the hits."""
        self.shown: set[int] = set()
        """The hits of earlier pages."""
        self.attempt = 0
        """Which kind of matching the first page used, so that later pages use the same."""
        self._identity = _identity(request)
        if request.cursor:
            position = cursors.decode(self._identity, request.cursor, tuple[int, list[int]])
            self.attempt = position[0]
            self.shown = cursors.from_gaps(position[1])

    @property
    def is_full(self) -> bool:
        """Whether it holds one hit more than it shows, which proves that another page follows."""
        return len(self.groups) > self.limit

    def hits(self) -> list[list[Found]]:
        return list(self.groups.values())[: self.limit]

    def next_cursor(self) -> str | None:
        if not self.is_full:
            return None
        shown = self.shown.union(list(self.groups)[: self.limit])
        return cursors.encode(self._identity, (self.attempt, cursors.gaps(shown)))


def _identity(request: pb.SearchRequest) -> bytes:
    """What must stay the same from page to page.

    Times may move, since `7d` means another moment each time.
    """
    fixed = pb.SearchRequest()
    fixed.CopyFrom(request)
    for name in ("limit", "cursor", "raw"):
        fixed.ClearField(name)
    for moment in (fixed.filter.since, fixed.filter.until):
        moment.seconds = moment.nanos = 0
    return fixed.SerializeToString(deterministic=True)
