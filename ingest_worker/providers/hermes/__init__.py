"""Hermes Agent: a database of OpenAI-shaped messages for each profile, and older transcripts beside
it.
"""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from ingest_worker.provider_kit import databases
from ingest_worker.provider_kit.json_values import as_time
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.provider import Provider
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source, database_rows
from ingest_worker.providers.hermes.session import DOCUMENT, LINES, ROWS, Session

_DATABASE = "state.db"
_MESSAGE_COLUMNS = "id session_id role content tool_call_id tool_calls tool_name timestamp"
_KEY_COLUMNS = "id title model cwd parent_session_id message_count input_tokens output_tokens"


class Hermes(Provider):
    def discover(self, listing: Listing) -> Iterator[Source]:
        for home in (listing.root, *map(Path, listing.folders(listing.root / "profiles"))):
            for source in listing.database(home / _DATABASE, _sessions):
                source.key = f"{listing.relative(home / _DATABASE)}/{source.native_id}"
                yield source
            for file in listing.files(home / "sessions", ".json", ".jsonl"):
                key, path = file.name, Path(file.path)
                if path.suffix == ".jsonl":
                    file.name = LINES
                    yield Source(key, path.stem, [file], "lines", rank=2)
                elif path.name.startswith("session_"):
                    file.name = DOCUMENT
                    yield Source(
                        key, path.stem.removeprefix("session_"), [file], "document", rank=1
                    )

    def watched(self, root: Path) -> list[Path]:
        homes = (root, *root.glob("profiles/*/"))
        return [
            path
            for home in homes
            for path in (*databases.watched(home / _DATABASE), home / "sessions")
        ]

    def read(self, reading: Reading) -> None:
        session = Session(reading)
        stores = {
            "database": session.read_rows,
            "lines": session.read_lines,
            "document": session.read_document,
        }
        stores[reading.source.store]()

    def place(self, sample: Sample) -> str | None:
        if sample.has_table("messages", _MESSAGE_COLUMNS):
            return _DATABASE
        if sample.first.get("role") == "session_meta":
            return f"sessions/{sample.file_name(None)}.jsonl"
        if {"session_id", "session_start", "messages"} <= sample.document.keys():
            return f"sessions/session_{sample.file_name(sample.document['session_id'])}.json"
        return None


def _sessions(db: sqlite3.Connection, path: Path) -> Iterator[Source]:
    if not databases.has(db, "messages", "id session_id role content timestamp"):
        raise databases.unknown_generation(db)
    described = {row.get("id"): row for row in databases.select(db, "sessions", _KEY_COLUMNS)}
    # An undo changes nothing but `active`. An index holds all of these columns.
    active = "total(active)" if databases.has(db, "messages", "active") else "0"
    query = (
        f"SELECT session_id, max(timestamp), count(*), max(id), {active} FROM messages GROUP"
        " BY session_id"
    )
    for session, latest, *counts in db.execute(query):
        rows = database_rows(path, ROWS, (described.get(session), counts), as_time(latest))
        yield Source("", str(session), [rows], "database", rank=3)


PROVIDER = Hermes
