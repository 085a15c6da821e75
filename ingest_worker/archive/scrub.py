"""Overwrites a secret in what the archive holds. Every step can be repeated after a kill."""

import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import NamedTuple

from ingest_worker.archive import sightings
from ingest_worker.archive.connection import reindex_later
from ingest_worker.archive.session_summary import settle
from ingest_worker.provider_kit.session_log import text_digest
from threadline.errors import ThreadlineError, usage
from threadline.redaction.scrubbed import SHORTEST, Scrubbed
from threadline.store import blobs, bodies, labels, secrets
from threadline.store.lookup import EACH, full_id, json_list
from threadline.v1.secrets_pb2 import Holder

_SHORTEST_WORD = 12
_LISTED = "`threadline secrets --all` lists them."
# These have steps of their own, or say which file on disk a source is.
_NOT_BY_COLUMN = (
    *("bodies", "chunks", "labels", "meta", "scrubbed", "scrubbed_pieces"),
    *("sources", "files", "roots", "imported_files"),
)


class Plan(NamedTuple):
    secret: str
    preview: str
    values: Scrubbed
    files: list[int]
    """The archived files that hold it, or held it before an earlier scrub."""


def plan(db: sqlite3.Connection, typed: str) -> Plan:
    secret = _whole_id(db, typed)
    earlier = db.execute("SELECT * FROM scrubbed WHERE secret = ?", (secret,)).fetchone()
    if earlier:
        values = Scrubbed.decode(earlier["record"])
        return Plan(secret, earlier["preview"], values, json.loads(earlier["files"]))
    value = sightings.value_of(db, secret)
    if value is None:
        raise ThreadlineError("not_found", f"No event holds the secret {typed} now.", _LISTED)
    is_word = value.isalpha() and len(value) < _SHORTEST_WORD
    if len(value.rstrip("\\")) < SHORTEST or is_word or re.fullmatch(r"[\d.:TZ+-]+", value):
        raise _too_common(secret, "is so short or plain that other text would go with it")
    values = Scrubbed.of_value(secrets.key_of(db), value)
    if any(value in row[0] for row in db.execute("SELECT native_id FROM sessions")):
        raise _too_common(secret, "is part of a session's id")
    files = []
    for (file,) in db.execute("SELECT id FROM files").fetchall():
        if values.is_in_blocks(blobs.original_bytes(db, file)):
            if _is_syntax(value, blobs.original_bytes(db, file)):
                raise _too_common(secret, "is also a word of the agent's file format")
            files.append(file)
    query = "SELECT preview FROM sightings WHERE secret = ? ORDER BY sure DESC"
    return Plan(secret, db.execute(query, (secret,)).fetchone()[0], values, files)


def sessions_of(db: sqlite3.Connection, planned: Plan) -> list[str]:
    """The sessions whose files hold the value."""
    query = (
        "SELECT * FROM sessions WHERE visible AND id IN (SELECT session FROM session_sources"
        f" JOIN files USING (source) WHERE files.id IN {EACH}) ORDER BY started_at"
    )
    return [full_id(row) for row in db.execute(query, (json_list(planned.files),))]


def agent_files(db: sqlite3.Connection, files: list[int]) -> list[Holder]:
    """Where those of these archived files are that the agents still have."""
    rows = db.execute(
        "SELECT DISTINCT files.path, coalesce(hosts.name, '') FROM files"
        " JOIN sources ON sources.id = source LEFT JOIN hosts ON hosts.id = host"
        f" WHERE files.id IN {EACH} AND NOT missing ORDER BY 2, 1",
        (json_list(files),),
    )
    return [
        Holder(kind="agent_file", where=path, host=host, note="the agent's own file")
        for path, host in rows
    ]


def begin(db: sqlite3.Connection, planned: Plan) -> None:
    """From this commit on, the value is kept out of every batch."""
    db.execute(
        "INSERT OR IGNORE INTO scrubbed VALUES (?, ?, ?, ?)",
        (planned.secret, planned.preview, planned.values.encode(), json_list(planned.files)),
    )


def events_holding(db: sqlite3.Connection, scrubbed: Scrubbed) -> list[int]:
    return [event for event, packed in bodies.every_body(db) if scrubbed.is_in(packed)]


def drop_unreadable(db: sqlite3.Connection, blocks: list[int]) -> None:
    """Delete damaged blocks, which may hold a value unseen. A repair derives their events again."""
    stored = bodies.BodyReader(db)
    bodies.rewrite(db, dict.fromkeys(first for first in blocks if not stored.readable(first)))


def clean_events(db: sqlite3.Connection, scrubbed: Scrubbed, events: list[int]) -> None:
    query = f"SELECT id, session, kind FROM events WHERE id IN {EACH}"
    sessions = set()
    stored, cleaned = bodies.BodyReader(db), {}
    for event, session, kind in db.execute(query, (json_list(events),)).fetchall():
        cleaned[event] = scrubbed.clean_packed(stored.packed(event))
        digest = text_digest(kind, bodies.unpack_body(cleaned[event]).text)
        db.execute("UPDATE events SET digest = ? WHERE id = ?", (digest, event))
        reindex_later(db, event)
        sessions.add(session)
    bodies.rewrite(db, cleaned)
    secrets.examine_again(db, cleaned)
    # A title may hold the start of the value, cut from a prompt.
    settle(db, sorted(sessions))


def changed_pieces(
    db: sqlite3.Connection, scrubbed: Scrubbed, file: int, start: int = 0
) -> Iterator[tuple[int, bytes, bytes]]:
    """The pieces that hold a value, from the one at `start`: each one's start, bytes and new
    bytes.
    """
    for before, after in scrubbed.clean_blocks(blobs.original_bytes(db, file, start)):
        if before != after:
            yield start, before, after
        start += len(before)


def replace_piece(
    db: sqlite3.Connection, file: int, start: int, before: bytes, after: bytes
) -> None:
    """Point a piece at a clean chunk. Other files may share the old one, so that is left."""
    if not db.execute(
        "SELECT 1 FROM pieces WHERE file = ? AND start = ?", (file, start)
    ).fetchone():
        return  # Its session was forgotten meanwhile.
    digest = sha256(after).digest()
    db.execute(
        "INSERT OR IGNORE INTO chunks (digest, size, data) VALUES (?, ?, ?)",
        (digest, len(after), blobs.compress(after)),
    )
    db.execute(
        "UPDATE pieces SET chunk = (SELECT id FROM chunks WHERE digest = ?)"
        " WHERE file = ? AND start = ?",
        (digest, file, start),
    )
    remember_digest(db, file, start, sha256(before).digest())


def remember_digest(db: sqlite3.Connection, file: int, start: int, digest: bytes) -> None:
    """Keep the digest that a piece has in the agent's file, or each append would seem a rewrite."""
    db.execute("INSERT OR IGNORE INTO scrubbed_pieces VALUES (?, ?, ?)", (file, start, digest))


def drop_unused_chunks(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM chunks WHERE id NOT IN (SELECT chunk FROM pieces)")


def clean_the_rest(db: sqlite3.Connection, scrubbed: Scrubbed) -> None:
    drop_unused_chunks(db)
    db.execute("DELETE FROM sightings WHERE secret IN (SELECT secret FROM scrubbed)")
    for session, kind, slot, text in db.execute(
        "SELECT session, kind, slot, text FROM labels"
    ).fetchall():
        cleaned = scrubbed.clean_text(text)
        if cleaned != text:
            folded = labels.folded(cleaned)
            db.execute(
                "UPDATE OR REPLACE labels SET text = ?, folded = ?, slot = ?"
                " WHERE session = ? AND kind = ? AND slot = ?",
                (cleaned, folded, slot and folded, session, kind, slot),
            )
    secrets.clean_tables(db, scrubbed, but=_NOT_BY_COLUMN)


def _whole_id(db: sqlite3.Connection, typed: str) -> str:
    # What was typed may be the value itself, so only an id is repeated in an error.
    if not re.fullmatch(r"[0-9a-f]{4,12}", typed):
        raise usage("A secret's id is 4 to 12 hexadecimal digits.", _LISTED)
    query = (
        "SELECT secret FROM sightings WHERE secret GLOB ?1"
        " UNION SELECT secret FROM scrubbed WHERE secret GLOB ?1"
    )
    found: list[str] = [row[0] for row in db.execute(query, (f"{typed}*",))]
    if not found:
        raise ThreadlineError("not_found", f"No secret has the id {typed}.", _LISTED)
    if len(found) > 1:
        message = f"Several secrets' ids begin with {typed}."
        raise ThreadlineError("ambiguous", message, "Give more of the id.", found)
    return found[0]


def _is_syntax(value: str, blocks: Iterable[bytes]) -> bool:
    """Whether a value is part of the name of a record's field or type."""
    if not re.fullmatch(r"[A-Za-z_-]{1,40}", value):
        return False
    word = rf"[\w-]{{0,40}}{value}[\w-]{{0,40}}"
    syntax = re.compile(rf'[{{,]\s*"(?:{word}":|(?:type|role)": ?"{word}")'.encode())
    return any(map(syntax.search, blocks))


def _too_common(secret: str, reason: str) -> ThreadlineError:
    return usage(
        f"The secret {secret} {reason}, so it cannot be scrubbed.",
        "Rotate it. `threadline forget ID --purge` removes a session that holds it.",
    )
