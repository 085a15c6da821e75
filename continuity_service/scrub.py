"""Overwrites a scrubbed value in work.db."""

import sqlite3

import msgspec

from threadline.errors import usage
from threadline.redaction.scrubbed import Scrubbed
from threadline.store.secrets import clean_tables
from threadline.v1.secrets_pb2 import ScrubWorkRequest, ScrubWorkResponse


def scrub(db: sqlite3.Connection, request: ScrubWorkRequest) -> ScrubWorkResponse:
    """The caller holds a transaction, outside which the append-only tables stay guarded."""
    try:
        scrubbed = Scrubbed.decode(request.record)
    except msgspec.DecodeError:
        raise usage("The record is malformed.", "Send the one that Scrub returned.") from None
    guards = db.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'").fetchall()
    for name, _ in guards:
        db.execute(f"DROP TRIGGER {name}")
    clean_tables(db, scrubbed, but=["brains"])
    for _, definition in guards:
        db.execute(definition)
    return ScrubWorkResponse(brains=[row[0] for row in db.execute("SELECT repo FROM brains")])
