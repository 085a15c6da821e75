"""Cursor: the editor's database, the CLI's database for each chat, and transcripts that mirror
both.
"""

from collections.abc import Iterator
from pathlib import Path

from ingest_worker.provider_kit import databases
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.provider import Provider
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source
from ingest_worker.providers.cursor import cli, composer, editor, transcripts
from ingest_worker.providers.cursor.stores import Store

_READERS = {
    Store.COMPOSER: composer.read,
    Store.TAB: composer.read_tab,
    Store.CLI: cli.read,
    Store.TRANSCRIPT: transcripts.read_lines,
    Store.TEXT: transcripts.read_text,
}


class Cursor(Provider):
    def discover(self, listing: Listing) -> Iterator[Source]:
        yield from editor.discover(listing)
        yield from cli.discover(listing)
        yield from transcripts.discover(listing)

    def watched(self, root: Path) -> list[Path]:
        return [
            *databases.watched(root / editor.DATABASE),
            root / "chats",
            root / "acp-sessions",
            root / "projects",
        ]

    def read(self, reading: Reading) -> None:
        _READERS[Store(reading.source.store)](reading)

    def place(self, sample: Sample) -> str | None:
        if sample.has_table("cursorDiskKV", "key value"):
            return editor.DATABASE
        if sample.has_table("meta", "key value") and sample.has_table("blobs", "id data"):
            return f"acp-sessions/{sample.file_name(sample.path.parent.name)}/store.db"
        return transcripts.place(sample)


PROVIDER = Cursor
