"""Recognises the rows that Claude Code appends a second time after a compaction."""

from msgspec import Struct, field

from ingest_worker.provider_kit.source_reader import Reading

# Bounds the memory that a huge session takes.
_MOST_REMEMBERED = 100_000
# Rows that are written together are a little out of order, and are no reason to read the file
# again.
_DISORDER_MS = 1000


class RepeatState(Struct):
    compacted_at: int = 0
    latest_at: int = 0
    last_copy: str = ""
    """The id of the row just before, if that was a copy."""
    stands_for: dict[str, str] = field(default_factory=dict)
    """Rows that follow the copies name the last of them as their parent, and mean the row before
    the copies.
    """
    last_own: str = ""


class Repeats:
    """Recognises records that the transcript holds twice.

    Saving every id would make each append cost as much as the session, so they are kept for one
    read only.
    """

    def __init__(self, reading: Reading, state: RepeatState) -> None:
        self._reading, self._state = reading, state
        self._recent: set[int] = set()
        self._older: set[int] = set()

    def is_copy(self, uuid: str, at: int | None) -> bool:
        state, known = self._state, hash(uuid)
        goes_back = state.compacted_at and at is not None and at < state.latest_at - _DISORDER_MS
        if state.last_copy or goes_back or (at or state.compacted_at) < state.compacted_at:
            self._reading.require_start()
        if state.compacted_at and (known in self._recent or known in self._older):
            state.last_copy = uuid
            return True
        if state.last_copy:
            state.stands_for = {state.last_copy: state.last_own}
        state.last_copy, state.last_own, state.latest_at = "", uuid, max(state.latest_at, at or 0)
        self._recent.add(known)
        if len(self._recent) > _MOST_REMEMBERED:
            self._older, self._recent = self._recent, set()
        return False
