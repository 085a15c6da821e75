"""Keeps the tantivy index level with the store.

New events are those above a watermark; changed and deleted ones are listed in index_changes. The
watermarks are saved after each commit, so a kill in between only repeats work.
"""

import gc
import logging
import secrets
import shutil
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from ingest_worker.archive.connection import Archive
from ingest_worker.index import recovery
from ingest_worker.index.generation import COMMIT_CHARACTERS, Generation
from ingest_worker.stopping import Stopping
from threadline.config.data_dir import DataDir, write_atomically
from threadline.store import index_schema
from threadline.store.database import last_id, meta, snapshot
from threadline.store.index_schema import IndexState
from threadline.store.readers import Readers

log = logging.getLogger(__name__)

_MUCH_TEXT, _LONGEST_DELAY = 16_000_000, 5
_READERS_SECONDS = 30
# tantivy replaces its lists of files, which Windows refuses while a reader or a virus scanner has
# one open.
_RETRIES = 5 if sys.platform == "win32" else 0


class Indexer:
    def __init__(self, data: DataDir, archive: Archive, stopping: threading.Event) -> None:
        self._data, self._archive, self._stopping = data, archive, stopping
        self._lock = threading.Lock()
        self._readers = Readers(archive.path)
        self._current: Generation | None = None
        self._committed_at = 0.0
        self.added_at = 0.0
        """When new events last became searchable, on the monotonic clock."""
        self.position = 0
        """The last event handed to the index that is being written."""
        # Checked before anything is read, since new events would soon hide that the store went
        # back.
        with snapshot(archive.path) as db:
            if (state := index_schema.read_state(data.index)) and state.is_ahead_of(db):
                index_schema.state_file(data.index).unlink()

    def catch_up(self, commit_after: float = 0, check: bool = False) -> bool:
        """Index what is new. True when all of it is committed, and so searchable.

        Small commits cost merges later, so one is left open for `commit_after` seconds, or longer
        in a long scan. `check` first makes sure that the index on disk can be opened.
        """
        with self._lock:
            return self._guarded(lambda: self._catch_up(commit_after, check))

    def rebuild(self) -> None:
        with self._lock:
            self._guarded(self._rebuild)

    def purge(self) -> None:
        """Rebuild, and make sure that no older index is left. On Windows a reader may hold one."""
        self.rebuild()
        due = time.monotonic() + _READERS_SECONDS
        while True:
            with self._lock:
                left = self._remove_others(self._open(check=False))
            if not left:
                return
            if time.monotonic() > due:
                raise OSError(0, "another program keeps it from being deleted", str(left[0]))
            if self._stopping.wait(0.2):
                raise Stopping

    def finish_merges(self) -> None:
        """Wait for tantivy's merges.

        After much writing, merges are running, and hold their input and their output on disk.
        """
        with self._lock:
            if self._current and self._current.written > _MUCH_TEXT:
                self._close()

    def close(self) -> None:
        with self._lock:
            self._readers.close()
            self._close()

    def _guarded(self, work: Callable[[], bool]) -> bool:
        for attempt in range(_RETRIES):
            with suppress(ValueError):
                return self._attempt(work)
            gc.collect()  # The failed writer holds tantivy's lock until it is freed.
            time.sleep(0.05 * 2**attempt)
            recovery.remove_unfinished_commit(self._data)
        return self._attempt(work)

    def _attempt(self, work: Callable[[], bool]) -> bool:
        try:
            return work()
        except Stopping:
            raise
        except BaseException as error:
            self._current = None
            if type(error).__name__ == "PanicException":
                raise OSError(f"The index could not be written: {error}") from None
            raise

    def _catch_up(self, commit_after: float, check: bool) -> bool:
        current = self._open(check)
        self._fill(current, publish=True)
        delay = commit_after * min(1 + current.written / _MUCH_TEXT, _LONGEST_DELAY)
        if current.uncommitted and not self._has_waited(min(delay, current.first_results_delay)):
            return False
        self._publish(current)
        return True

    def _rebuild(self) -> bool:
        self._close()
        fresh = self._create()
        self._fill(fresh, publish=False)
        self._publish(fresh)
        self._current = fresh
        self._remove_others(fresh)
        return True

    def _fill(self, generation: Generation, publish: bool) -> None:
        more = True
        while more:
            if self._stopping.is_set():
                raise Stopping
            with self._readers.snapshot() as db:
                more = generation.apply_changes(db) or generation.add_new_events(db)
                if not more:
                    generation.absorb_small_commit(db)
            self.position = generation.state.last_event
            if generation.uncommitted >= COMMIT_CHARACTERS:
                if publish:
                    self._publish(generation)
                else:
                    generation.commit()
            elif publish and more and self._has_waited(generation.first_results_delay):
                self._publish(generation)

    def _has_waited(self, seconds: float) -> bool:
        return time.monotonic() - self._committed_at >= seconds

    def _publish(self, generation: Generation) -> None:
        generation.commit()
        state = generation.state
        if state == generation.saved:
            return
        write_atomically(index_schema.state_file(self._data.index), msgspec.json.encode(state))
        if not generation.saved or generation.saved.last_change != state.last_change:
            with self._archive.transaction() as db:
                db.execute("DELETE FROM index_changes WHERE id <= ?", (state.last_change,))
        if generation.saved and generation.saved.last_event < state.last_event:
            self.added_at = time.monotonic()
        generation.saved = msgspec.structs.replace(state)
        self._committed_at = time.monotonic()

    def _open(self, check: bool) -> Generation:
        state, current = index_schema.read_state(self._data.index), self._current
        if current and state == current.saved and not (check and not self._is_sound(state)):
            return current
        self._current = current = None
        if state and self._is_sound(state):
            self._current = Generation(self._data, state, create=False)
        else:
            self._current = self._create()
            self._publish(self._current)
        self._remove_others(self._current)
        return self._current

    def _is_sound(self, state: IndexState | None) -> bool:
        with snapshot(self._archive.path) as db:
            if not state or not state.fits(db) or state.is_ahead_of(db):
                return False
        try:
            index_schema.open_index(self._data.index / state.generation).searcher()
        except BaseException as error:
            if not index_schema.is_index_fault(error):
                raise
            log.warning("The index is damaged and will be rebuilt: %s", error)
            return False
        return True

    def _create(self) -> Generation:
        with snapshot(self._archive.path) as db:
            state = IndexState(index_schema.FORMAT, meta(db, "archive_id"), secrets.token_hex(6))
            state.last_change = last_id(db, "index_changes")
            generation = Generation(self._data, state, create=True)
            generation.add_titles(db)
        return generation

    def _remove_others(self, keep: Generation) -> list[Path]:
        """Returns those that could not be removed."""
        left = []
        for folder in self._data.index.iterdir():
            if folder.is_dir() and folder != keep.folder:
                shutil.rmtree(folder, ignore_errors=True)
                if folder.exists():
                    left.append(folder)
        return left

    def _close(self) -> None:
        current, self._current = self._current, None
        if current and current.folder.exists():
            self._publish(current)
            current.writer.wait_merging_threads()
