"""Roo Code: a folder per task, in the format that it shares with Cline."""

from collections.abc import Iterator
from pathlib import Path

from ingest_worker.provider_kit.json_values import as_object
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.provider import Provider
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source
from ingest_worker.providers.formats import tasks


class Roo(Provider):
    def discover(self, listing: Listing) -> Iterator[Source]:
        index = listing.root / "tasks/_index.json"
        return tasks.discover(listing, index, as_object(listing.index(index)).get("entries"))

    def watched(self, root: Path) -> list[Path]:
        return [root / "tasks"]

    def read(self, reading: Reading) -> None:
        tasks.read(reading)

    def place(self, sample: Sample) -> str | None:
        return tasks.place(sample, is_roo=True)


PROVIDER = Roo
