"""Kiro: three generations of the IDE and two of the CLI, with nothing in common but their tools."""

from collections.abc import Iterator
from pathlib import Path

from ingest_worker.provider_kit import databases
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.provider import Provider
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source
from ingest_worker.providers.kiro import (
    chat_files,
    cli_database,
    cli_files,
    ide,
    workspace_sessions,
)

_STORES = (ide, cli_files, workspace_sessions, cli_database, chat_files)


class Kiro(Provider):
    def discover(self, listing: Listing) -> Iterator[Source]:
        for store in _STORES:
            yield from store.discover(listing)

    def watched(self, root: Path) -> list[Path]:
        return [
            root / "sessions",
            root / workspace_sessions.FOLDER,
            *databases.watched(root / cli_database.DATABASE),
        ]

    def read(self, reading: Reading) -> None:
        next(store for store in _STORES if reading.source.store == store.STORE).read(reading)

    def place(self, sample: Sample) -> str | None:
        return next(filter(None, (store.place(sample) for store in _STORES)), None)


PROVIDER = Kiro
