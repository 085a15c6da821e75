"""Finds the passages nearest to a text in meaning.

The vectors are few enough to compare them all.
"""

import sqlite3
import threading
from collections.abc import Collection
from typing import Any, NamedTuple

from threadline.config import settings
from threadline.config.data_dir import DataDir
from threadline.errors import ThreadlineError
from threadline.store import embeddings
from threadline.store.database import last_id
from threadline.store.sqlite_files import open_read_only
from threadline.v1.history_pb2 import Notice

_PASSAGES = 400
_ROWS_AT_ONCE = 20_000


class Near(NamedTuple):
    event: int
    session: int
    start: int
    similarity: float


class Meaning:
    def __init__(self, data: DataDir) -> None:
        self._data = data
        self._lock = threading.Lock()
        self._model: tuple[str, embeddings.Model] | None = None
        self._version: object = None
        self._last_row = 0
        self._blocks: list[tuple[Any, Any, Any]] = []
        """Each has its rows' events, sessions and starts; their vectors; and those vectors'
        lengths.
        """

    @property
    def model_name(self) -> str:
        return settings.load(self._data.settings).semantic_model

    def progress(self, db: sqlite3.Connection) -> tuple[int, int]:
        """How many of the archive's events were looked at, of how many."""
        total = last_id(db, "events")
        try:
            with open_read_only(self._data.vectors, ours=True) as vectors:
                state = vectors.execute("SELECT * FROM state").fetchone()
        except (sqlite3.Error, OSError):
            state = None
        fits = state and state["identity"] == embeddings.identity(db, self.model_name)
        return min(state["last_event"], total) if fits else 0, total

    def nearest(
        self,
        db: sqlite3.Connection,
        text: str,
        sessions: Collection[int] | None,
        notices: list[Notice],
    ) -> list[Near]:
        """The passages nearest to the text in meaning.

        Best first. `sessions` are the only ones wanted, if given.
        """
        done, total = self.progress(db)
        waiting = f"SELECT 1 FROM events WHERE id > ? AND {embeddings.EMBEDDED}"
        if done < total and db.execute(waiting, (done,)).fetchone():
            message = (
                f"Search by meaning covers {100 * done // total}% so far."
                " `threadline semantic enable` waits for it."
            )
            notices.append(Notice(kind="semantic_incomplete", message=message))
        with self._lock:
            name = self.model_name
            if not self._model or self._model[0] != name:
                self._model = name, embeddings.Model(embeddings.folder_of(self._data, name))
            [asked] = self._model[1].vectors([text], asks=True)
            blocks = self._loaded() if done else []
        if asked is None:
            message = f"{name} does not know this script, so only words were compared."
            notices.append(Notice(kind="semantic_unavailable", message=message))
            return []
        return sorted(
            (one for block in blocks for one in _nearest(block, asked, sessions)),
            key=lambda one: -one.similarity,
        )[:_PASSAGES]

    def stored(self, db: sqlite3.Connection, events: Collection[int]) -> dict[int, Any]:
        """The unit vector of each event's first passage, where there is one. It loads no model."""
        if not (self.model_name and self.progress(db)[0]):
            return {}
        import numpy

        with self._lock:
            blocks = self._loaded()
        found = {}
        for places, matrix, lengths in blocks:
            wanted = numpy.isin(places[:, 0], list(events)) & (places[:, 2] == 0)
            for at in numpy.flatnonzero(wanted):
                found[int(places[at, 0])] = matrix[at].astype(numpy.float32) / lengths[at]
        return found

    def _loaded(self) -> list[tuple[Any, Any, Any]]:
        import numpy

        try:
            with open_read_only(self._data.vectors, ours=True) as vectors:
                vectors.execute("BEGIN")
                version = tuple(vectors.execute("SELECT identity, removals FROM state").fetchone())
                if version != self._version:
                    self._version = version
                    self._last_row = 0
                    self._blocks = []
                cursor = vectors.execute(
                    "SELECT * FROM vectors WHERE id > ? ORDER BY id", (self._last_row,)
                )
                while rows := cursor.fetchmany(_ROWS_AT_ONCE):
                    places = numpy.array([tuple(row)[1:4] for row in rows], numpy.int64)
                    matrix = numpy.frombuffer(
                        b"".join(row["vector"] for row in rows), numpy.int8
                    ).reshape(len(rows), -1)
                    block: tuple[Any, Any, Any] = (
                        places,
                        matrix,
                        numpy.linalg.norm(matrix.astype(numpy.float32), axis=1) + 1e-6,
                    )
                    if self._blocks and len(self._blocks[-1][0]) + len(rows) <= _ROWS_AT_ONCE:
                        first, second, third = map(
                            numpy.concatenate, zip(self._blocks.pop(), block, strict=True)
                        )
                        block = (first, second, third)
                    self._blocks.append(block)
                    self._last_row = rows[-1]["id"]
        except (sqlite3.Error, TypeError, ValueError) as error:
            fix = "Run `threadline semantic disable`, then `threadline semantic enable`."
            raise ThreadlineError(
                "bad_vectors", f"The vectors cannot be read: {error}.", fix
            ) from None
        return list(self._blocks)


def _nearest(
    block: tuple[Any, Any, Any], asked: Any, sessions: Collection[int] | None
) -> list[Near]:
    import numpy

    places, matrix, lengths = block
    similarity = matrix.astype(numpy.float32) @ asked / lengths
    if sessions is not None:
        similarity[~numpy.isin(places[:, 1], list(sessions))] = -2
    best = numpy.argsort(-similarity)[:_PASSAGES]
    return [
        Near._make([*places[at].tolist(), float(similarity[at])])
        for at in best
        if similarity[at] > -2
    ]
