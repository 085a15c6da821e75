"""Recognises the rows that Claude Code appends a second time after a compaction."""

from msgspec import Struct

from ingest_worker.reading import Reading

# Bounds the memory that a huge session takes.
_MOST_REMEMBERED = 100_000


class RepeatState(Struct):
    compacted_at: int = 0
    last_copy: str = ""
    """The id of the row just before, if that was a copy."""


class Repeats:
    """Saving every id would make each append cost as much as the session, so they are kept for one read only."""

    def __init__(self, reading: Reading, state: RepeatState) -> None:
        self._reading, self._state = reading, state
        self._recent: set[int] = set()
        self._older: set[int] = set()

    def is_copy(self, uuid: str, at: int | None) -> bool:
        state, known = self._state, hash(uuid)
        if state.last_copy or (at or state.compacted_at) < state.compacted_at:
            self._reading.require_start()
            if known in self._recent or known in self._older:
                state.last_copy = uuid
                return True
        state.last_copy = ""
        self._recent.add(known)
        if len(self._recent) > _MOST_REMEMBERED:
            self._older, self._recent = self._recent, set()
        return False
