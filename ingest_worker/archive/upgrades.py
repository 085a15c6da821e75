"""The parts of a migration that SQL cannot do. A migration asks for one with a row in `meta`."""

import sqlite3
import time
from contextlib import suppress

from ingest_worker.archive import charges, identities, session_ends
from ingest_worker.archive.lineage import facts_of
from ingest_worker.archive.session_summary import settle
from threadline.store import blobs
from threadline.system.clock import now

# A command gives up on a worker that takes a minute to start.
_RECOUNT_SECONDS = _STATES_SECONDS = 10


def finish(db: sqlite3.Connection) -> None:
    if db.execute("DELETE FROM meta WHERE name = 'identities_pending'").rowcount:
        _record_goose_births(db)
        _record_aider_marks(db)
    if db.execute("DELETE FROM meta WHERE name = 'quotas_pending'").rowcount:
        query = "SELECT id, facts FROM sessions WHERE instr(facts, ?)"
        for session in db.execute(query, (b"quotas",)):
            charges.note_quotas(db, session["id"], facts_of(session))
    charges.renew_prices(db)
    _derive_states(db)
    _recount(db)


def _derive_states(db: sqlite3.Connection) -> None:
    """The latest sessions first. What a very large archive leaves is done at the next start."""
    due = time.monotonic() + _STATES_SECONDS
    query = "SELECT id FROM sessions WHERE quiet_ms IS NULL ORDER BY updated_at DESC"
    for (session,) in db.execute(query).fetchall():
        if time.monotonic() > due:
            return
        db.execute(
            "UPDATE sessions SET quiet_ms = :quiet_ms, at_limit = :at_limit WHERE id = :id",
            {**session_ends.columns(db, session), "id": session},
        )


def _recount(db: sqlite3.Connection) -> None:
    """Count the stored sessions' totals again.

    The latest sessions first. In a large archive, the rest follow as their sources are replayed.
    """
    due = time.monotonic() + _RECOUNT_SECONDS
    query = (
        "SELECT id FROM tallied CROSS JOIN sessions ON id = session WHERE basis IS NULL AND visible"
        " ORDER BY updated_at DESC"
    )
    # The old count is the only sign that events are gone, and `db repair` needs it.
    is_whole = (
        "SELECT event_count = (SELECT count(*) FROM events WHERE session = ?1) FROM sessions"
        " WHERE id = ?1"
    )
    for (session,) in db.execute(query).fetchall():
        if time.monotonic() > due:
            return
        if db.execute(is_whole, (session,)).fetchone()[0]:
            settle(db, [session])


def _record_goose_births(db: sqlite3.Connection) -> None:
    query = (
        "SELECT sessions.*, sources.host AS source_host FROM sessions JOIN sources ON"
        " sources.id = source"
        " WHERE sessions.provider = 'goose' AND sessions.store = 'database'"
    )
    for session in db.execute(query).fetchall():
        if born_at := facts_of(session).created_at:
            native_id = session["native_id"]
            identities.record_birth(
                db, "goose", native_id, born_at, native_id, session["source_host"]
            )
    for (native_id,) in db.execute(
        "SELECT native_id FROM forgotten WHERE provider = 'goose'"
    ).fetchall():
        identities.record_birth(db, "goose", native_id, -now(), native_id, "")


def _record_aider_marks(db: sqlite3.Connection) -> None:
    query = (
        "SELECT native_id, max(files.id) FROM sources JOIN files ON source = sources.id"
        " WHERE provider = 'aider' AND name = 'chat.md' GROUP BY sources.id ORDER BY sources.id"
    )
    for native_id, file in db.execute(query).fetchall():
        from ingest_worker.providers import aider

        with suppress(*blobs.UNREADABLE):  # `db check` reports a damaged original.
            chat = b"".join(blobs.original_bytes(db, file))
            identities.record_marks(db, "aider", aider.marks_of(chat), native_id)
