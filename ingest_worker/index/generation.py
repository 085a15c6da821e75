"""Writes the store's events and titles into one index folder."""

import math
import sqlite3

import msgspec
import tantivy

from threadline.config.data_dir import DataDir
from threadline.store import index_schema
from threadline.store.bodies import BodyReader, unpack_body
from threadline.store.database import last_id
from threadline.store.index_schema import SAID, SCHEMA, IndexState
from threadline.store.lookup import json_list

_HEAP_BYTES = 40_000_000
# tantivy queues thousands of documents whatever their size; a commit bounds that memory.
COMMIT_CHARACTERS = 14_000_000
# A new index is committed this soon, and then at twice the interval, until it has the usual pace.
_FIRST_COMMIT_SECONDS, _LAST_EARLY_COMMIT_SECONDS = 0.2, 2
_PAGE = 1000
# Commits are joined until they hold this much. Writing more again would cost more than it saves.
_SMALL_COMMIT_CHARACTERS, _CHARACTERS_OF_A_DOCUMENT = 32_000, 200
_EVENTS = (
    "SELECT events.id, session, coalesce(at, started_at) AS at, kind, origin, failed, shadowed,"
    " provider FROM events JOIN sessions ON sessions.id = session"
)


class Generation:
    """One index folder with its open writer."""

    def __init__(self, data: DataDir, state: IndexState, create: bool) -> None:
        self.state = state
        self.folder = data.index / state.generation
        if create:
            self.folder.mkdir(parents=True, mode=0o700)
        index = index_schema.open_index(self.folder, create)
        self.writer = index.writer(heap_size=_HEAP_BYTES, num_threads=1)
        self.uncommitted = self.written = 0
        self._added: set[int] = set()
        self._in_last_commit: set[int] = set()
        self._last_commit_size = 0
        self.first_results_delay = _FIRST_COMMIT_SECONDS if create else math.inf
        self.saved = None if create else msgspec.structs.replace(state)
        beyond = tantivy.Query.range_query(
            SCHEMA, "id", tantivy.FieldType.Integer, state.last_event + 1
        )
        if index.searcher().search(beyond, limit=1, count=False).hits:
            self.writer.delete_documents_by_query(beyond)
            self.uncommitted = 1

    def add_titles(self, db: sqlite3.Connection, sessions: list[int] | None = None) -> None:
        query = "SELECT * FROM sessions WHERE titled"
        if sessions is None:
            rows = db.execute(query)
        else:
            chosen = "id IN (SELECT value FROM json_each(?))"
            rows = db.execute(f"{query} AND {chosen}", (json_list(sessions),))
        for row in rows:
            tags = [f"provider:{row['provider']}"]
            self._add(-row["id"], row["id"], row["updated_at"], tags, SAID, row["title"])

    def apply_changes(self, db: sqlite3.Connection) -> bool:
        query = "SELECT id, document FROM index_changes WHERE id > ? ORDER BY id LIMIT ?"
        changes = db.execute(query, (self.state.last_change, _PAGE)).fetchall()
        self._replace(db, {row[1] for row in changes if row[1] <= self.state.last_event})
        more = len(changes) == _PAGE
        self.state.last_change = changes[-1][0] if more else last_id(db, "index_changes")
        return more

    def add_new_events(self, db: sqlite3.Connection) -> bool:
        query = f"{_EVENTS} WHERE events.id > ? ORDER BY events.id LIMIT ?"
        stored = BodyReader(db)
        for number, row in enumerate(db.execute(query, (self.state.last_event, _PAGE)), 1):
            self._add_event(row, stored)
            self.state.last_event = row["id"]
            if number == _PAGE or self.uncommitted >= COMMIT_CHARACTERS:
                return True
        self.state.last_event = last_id(db, "events")
        return False

    def absorb_small_commit(self, db: sqlite3.Connection) -> None:
        """Move the last commit's documents into this one, if both are small.

        Each commit leaves a segment, and at every eighth tantivy merges all that have under some
        17,000 documents, which rewrites megabytes. A segment that is emptied is only dropped.
        """
        if self._added and self._last_commit_size + self._size < _SMALL_COMMIT_CHARACTERS:
            self._replace(db, self._in_last_commit - self._added)
            self._in_last_commit = set()

    def commit(self) -> None:
        if self.uncommitted:
            self.writer.commit()
            if self._added:
                self._last_commit_size = self._size
                self._in_last_commit, self._added = self._added, set()
            self.first_results_delay *= 2
            if self.first_results_delay > _LAST_EARLY_COMMIT_SECONDS:
                self.first_results_delay = math.inf
            self.uncommitted = 0

    @property
    def _size(self) -> int:
        return self.uncommitted + _CHARACTERS_OF_A_DOCUMENT * len(self._added)

    def _replace(self, db: sqlite3.Connection, changed: set[int]) -> None:
        if not (documents := sorted(changed)):
            return
        self.writer.delete_documents_by_query(tantivy.Query.term_set_query(SCHEMA, "id", documents))
        self.uncommitted += 1
        query = f"{_EVENTS} WHERE events.id IN (SELECT value FROM json_each(?))"
        stored = BodyReader(db)
        for row in db.execute(query, (json_list(documents),)):
            self._add_event(row, stored)
        self.add_titles(db, [-document for document in documents if document < 0])

    def _add_event(self, row: sqlite3.Row, stored: BodyReader) -> None:
        number, session, at, kind, origin, failed, shadowed, provider = row
        if shadowed:
            return
        # A damaged event is indexed once `db repair` has derived it again.
        packed = stored.readable(number)
        if not packed or (body := unpack_body(packed)).echo:
            return
        tags = [f"provider:{provider}", f"kind:{kind}", f"origin:{origin}"]
        if body.tool:
            tags += [f"tool:{body.tool.name.lower()}", f"tool:{body.tool.action}"]
        if failed:
            tags.append("failed")
        self._add(number, session, at, tags, index_schema.voice(kind, origin), body.text)

    def _add(
        self, number: int, session: int, at: int, tags: list[str], voice: str, text: str
    ) -> None:
        document = tantivy.Document()
        document.add_integer("id", number)
        document.add_integer("session", session)
        document.add_integer("at", at)
        for tag in tags:
            document.add_text("tag", tag)
        text = index_schema.indexable(text)
        document.add_text(voice, text)
        for parts in index_schema.identifier_parts(text):
            document.add_text(index_schema.parts_field(voice), parts)
        self.writer.add_document(document)
        self._added.add(number)
        self.uncommitted += len(text) + 1
        self.written += len(text)
