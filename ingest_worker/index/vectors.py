"""Keeps vectors.db level with the store, a few events at a time, while semantic search is on."""

import re
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from threadline.config import settings
from threadline.config.data_dir import DataDir
from threadline.errors import ThreadlineError
from threadline.redaction import redact
from threadline.store import embeddings
from threadline.store.bodies import BodyReader, unpack_body
from threadline.store.database import last_id, snapshot
from threadline.store.lookup import EACH, json_list

_EVENTS_A_JOB = 24
_SHORTEST, _PASSAGE, _PASSAGES, _READ = 16, 700, 6, 40_000
_CODE = re.compile(r"^```.*?(?:^```|\Z)", re.MULTILINE | re.DOTALL)


class Embedder:
    def __init__(self, data: DataDir) -> None:
        self._data = data
        self._lock = threading.Lock()
        self._loaded: tuple[str, embeddings.Model] | None = None
        self.position = 0

    def step(self) -> bool:
        """Make the vectors of the next few events.

        True when there is more to do.
        """
        with self._lock:
            if not (name := settings.load(self._data.settings).semantic_model):
                self._loaded = None
                self._remove_file()
                return False
            with snapshot(self._data.history) as db, self._vectors(db, name) as vectors:
                query = (
                    f"SELECT id, session FROM events WHERE id > ? AND {embeddings.EMBEDDED} ORDER"
                    " BY id LIMIT ?"
                )
                events = db.execute(query, (self.position, _EVENTS_A_JOB)).fetchall()
                rows = [
                    (*event, *passage)
                    for event in events
                    for passage in self._embedded(db, name, event["id"])
                ]
                vectors.executemany("INSERT INTO vectors VALUES (NULL, ?, ?, ?, ?)", rows)
                more = len(events) == _EVENTS_A_JOB
                self.position = events[-1]["id"] if more else last_id(db, "events")
                vectors.execute(
                    "UPDATE state SET last_event = ?1 WHERE last_event != ?1", (self.position,)
                )
                return more

    def drop_forgotten(self) -> None:
        """Delete the vectors of sessions that are gone.

        A vector gives away much of its text.
        """
        with self._lock:
            if self._data.vectors.exists():
                with snapshot(self._data.history) as db:
                    kept = json_list(row[0] for row in db.execute("SELECT id FROM sessions"))
                try:
                    with closing(self._connect()) as vectors, vectors:
                        gone = (
                            "DELETE FROM vectors WHERE session NOT IN (SELECT value FROM"
                            " json_each(?))"
                        )
                        if vectors.execute(gone, (kept,)).rowcount:
                            vectors.execute("UPDATE state SET removals = removals + 1")
                except sqlite3.DatabaseError:
                    self._remove_file()

    @contextmanager
    def renewing(self, events: list[int]) -> Iterator[None]:
        """Replace the vectors of events whose text is changed inside this block.

        The old ones go first, so that no kill can leave them.
        """
        with self._lock:
            if not self._data.vectors.exists():
                yield
                return
            try:
                with closing(self._connect()) as vectors, vectors:
                    theirs = f"FROM vectors WHERE event IN {EACH}"
                    chosen = (json_list(events),)
                    query = f"SELECT DISTINCT event, session {theirs}"
                    had = vectors.execute(query, chosen).fetchall()
                    vectors.execute(f"DELETE {theirs}", chosen)
                    vectors.execute("UPDATE state SET removals = removals + 1")
            except sqlite3.DatabaseError:
                self._remove_file()
                had = []
            yield
            name = settings.load(self._data.settings).semantic_model
            if not (name and had):
                return
            # A model that cannot be loaded must not stop a scrub.
            with (
                suppress(ThreadlineError),
                snapshot(self._data.history) as db,
                self._vectors(db, name) as vectors,
            ):
                for event, session in had:
                    rows = [(event, session, *one) for one in self._embedded(db, name, event)]
                    vectors.executemany("INSERT INTO vectors VALUES (NULL, ?, ?, ?, ?)", rows)

    def _embedded(
        self, db: sqlite3.Connection, name: str, event: int
    ) -> Iterator[tuple[int, bytes]]:
        if not self._loaded or self._loaded[0] != name:
            self._loaded = name, embeddings.Model(embeddings.folder_of(self._data, name))
        if not (packed := BodyReader(db).readable(event)):
            return  # A damaged block must not hold up every event after it.
        body = unpack_body(packed)
        passages = [] if body.echo else _passages(redact(body.text[:_READ]))
        for (start, _), vector in zip(
            passages, self._loaded[1].vectors([text for _, text in passages]), strict=True
        ):
            if vector is not None:
                # Most of a unit vector's parts are small, so the largest sets the scale.
                # The reader undoes it.
                yield (
                    start,
                    (vector * (embeddings.SCALE / (abs(vector).max() or 1)))
                    .round()
                    .astype("int8")
                    .tobytes(),
                )

    @contextmanager
    def _vectors(self, db: sqlite3.Connection, name: str) -> Iterator[sqlite3.Connection]:
        identity = embeddings.identity(db, name)
        try:
            with closing(self._connect()) as vectors:
                state = vectors.execute("SELECT identity, last_event FROM state").fetchone()
        except sqlite3.DatabaseError:
            state = None
        if not state or state[0] != identity or state[1] > last_id(db, "events"):
            self._remove_file()
            state = None
        with closing(self._connect()) as vectors, vectors:
            if not state:
                vectors.execute("INSERT INTO state VALUES (?, 0, abs(random() / 2))", (identity,))
            self.position = state[1] if state else 0
            yield vectors

    def _connect(self) -> sqlite3.Connection:
        # No WAL, which would keep forgotten vectors.
        vectors = sqlite3.connect(self._data.vectors, timeout=30)
        try:
            vectors.executescript(
                f"PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL; {embeddings.SCHEMA}"
            )
        except BaseException:
            vectors.close()
            raise
        return vectors

    def _remove_file(self) -> None:
        for file in self._data.path.glob(f"{self._data.vectors.name}*"):
            file.unlink()


def _passages(text: str) -> list[tuple[int, str]]:
    """The prose, cut between sentences. Of a long text, the start and the end."""
    prose, start, found = _CODE.sub(lambda code: " " * len(code[0]), text), 0, []
    while start < len(prose):
        end = start + _PASSAGE
        if end < len(prose):
            end = (
                max(prose.rfind(mark, start + _PASSAGE // 2, end) for mark in ("\n", ". ", "。"))
                + 1
                or end
            )
        if len((passage := " ".join(prose[start:end].split())).encode()) >= _SHORTEST:
            found.append((start, passage))
        start = end
    return found if len(found) <= _PASSAGES else [*found[: _PASSAGES - 2], *found[-2:]]
