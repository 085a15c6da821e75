"""Events' bodies, which are compressed together in blocks.

A row of `bodies` holds one session's events with consecutive ids, and has the id of the first. It
is a zstd frame of a list of encoded bodies, or of one body alone, which is all that 0.1.0 wrote.
A body is stored once: to change or delete one, its block is written again.
"""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache

import msgspec
import zstandard

from threadline.model import Body
from threadline.store import blobs

# Reading one body costs its whole block, 50 µs at this size. Twice the size would save 9%.
BLOCK_BYTES = 64 << 10
_BLOCK_EVENTS = 256
_BLOCK_OF = "SELECT event, data FROM bodies WHERE event <= ? ORDER BY event DESC LIMIT 1"
# In msgpack, what a list begins with. A body is a map.
_LIST_MARKS = frozenset(bytes([mark]) for mark in (*range(0x90, 0xA0), 0xDC, 0xDD))

_body_decoder = msgspec.msgpack.Decoder(Body)
_list_decoder = msgspec.msgpack.Decoder(tuple[bytes, ...])


def pack_body(body: Body) -> bytes:
    return msgspec.msgpack.encode(body)


def unpack_body(packed: bytes) -> Body:
    return _body_decoder.decode(packed)


def load_body(db: sqlite3.Connection, event: int) -> Body:
    """An event's body. Raises one of `blobs.UNREADABLE` if it is damaged or gone."""
    return unpack_body(BodyReader(db).packed(event))


class BodyReader:
    """Reads many bodies in one transaction, and keeps the block that it last needed."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._first = 0
        self._block: tuple[bytes, ...] = ()

    def packed(self, event: int) -> bytes:
        """An event's encoded body. Empty if it is gone, which does not decode."""
        if not 0 <= event - self._first < len(self._block):
            row = self._db.execute(_BLOCK_OF, (event,)).fetchone()
            if not row:
                return b""
            self._first, self._block = row[0], open_block(row[1])
            if event - self._first >= len(self._block):
                return b""
        return self._block[event - self._first]

    def readable(self, event: int) -> bytes:
        """As `packed`, but also empty if its block is damaged. `db check` reports those."""
        try:
            return self.packed(event)
        except blobs.UNREADABLE:
            return b""


def open_block(data: bytes) -> tuple[bytes, ...]:
    if zstandard.frame_content_size(data) > 2 * BLOCK_BYTES:
        return _decoded(data)
    return _recently_decoded(data)


def _decoded(data: bytes) -> tuple[bytes, ...]:
    plain = blobs.decompress(data)
    return _list_decoder.decode(plain) if plain[:1] in _LIST_MARKS else (plain,)


# Neighbours are often read in turn. The key is the content, so an entry is never out of date.
_recently_decoded = lru_cache(maxsize=16)(_decoded)


def every_body(db: sqlite3.Connection) -> Iterator[tuple[int, bytes]]:
    """Each event's id and encoded body, but for those in damaged blocks."""
    for first, data in db.execute("SELECT event, data FROM bodies"):
        yield from _contents(first, data).items()


def damaged_blocks(db: sqlite3.Connection) -> list[int]:
    """The ids of the blocks that cannot be read."""
    return [row[0] for row in db.execute("SELECT event, data FROM bodies") if not _contents(*row)]


def insert(db: sqlite3.Connection, packed: Mapping[int, bytes]) -> None:
    """Store bodies by their events' ids. They must be one session's, and in no block yet."""
    db.executemany("INSERT INTO bodies VALUES (?, ?)", list(_blocks(packed)))


def rewrite(db: sqlite3.Connection, changes: Mapping[int, bytes | None]) -> None:
    """Replace bodies, or with None remove them. Remove a body before deleting its event."""
    waiting = dict(changes)
    for event in sorted(changes):
        if event not in waiting:
            continue
        row = db.execute(_BLOCK_OF, (event,)).fetchone()
        block = _contents(*row) if row else {}
        if event in block:
            db.execute("DELETE FROM bodies WHERE event = ?", (row[0],))
        else:  # Its block is damaged or gone.
            db.execute("DELETE FROM bodies WHERE event = ?", (event,))
            block = {event: b""}
        revised = {one: waiting.pop(one, before) for one, before in block.items()}
        insert(db, {one: body for one, body in revised.items() if body is not None})


def regroup(db: sqlite3.Connection, session: int) -> None:
    """Join a session's small blocks, which appends and 0.1.0 leave."""
    query = (
        "SELECT id FROM events JOIN bodies ON event = id WHERE session = ? AND length(data) < ?"
        " ORDER BY id"
    )
    small = [row[0] for row in db.execute(query, (session, BLOCK_BYTES // 16))]
    gathered: dict[int, bytes] = {}
    size = 0
    for first in small:
        block = _contents(*db.execute(_BLOCK_OF, (first,)).fetchone())
        if block:
            db.execute("DELETE FROM bodies WHERE event = ?", (first,))
        gathered |= block
        size += sum(map(len, block.values()))
        if size > 64 * BLOCK_BYTES:
            insert(db, gathered)
            gathered, size = {}, 0
    insert(db, gathered)


def _contents(first: int, data: bytes) -> dict[int, bytes]:
    with suppress(*blobs.UNREADABLE):
        return dict(enumerate(_decoded(data), first))
    return {}


def _blocks(packed: Mapping[int, bytes]) -> Iterator[tuple[int, bytes]]:
    block: list[bytes] = []
    first = size = 0
    for event in sorted(packed):
        body = packed[event]
        is_full = size + len(body) > BLOCK_BYTES or len(block) == _BLOCK_EVENTS
        if block and (is_full or event != first + len(block)):
            yield first, _closed(block)
            block = []
        if not block:
            first, size = event, 0
        block.append(body)
        size += len(body)
    if block:
        yield first, _closed(block)


def _closed(block: list[bytes]) -> bytes:
    return blobs.compress(block[0] if len(block) == 1 else msgspec.msgpack.encode(block))
