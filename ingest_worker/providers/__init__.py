"""One module per agent. A provider knows its own format and nothing about storage."""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from ingest_worker.providers.claude import Claude
from ingest_worker.providers.codex import Codex
from ingest_worker.reading import Reading
from ingest_worker.sources import Listing, Source


class Provider(Protocol):
    version: int
    """Raise it when `read` would derive other events from the same files."""

    def discover(self, listing: Listing) -> Iterable[Source]:
        """The sources under one root. This runs at every scan, so it lists files and opens few."""

    def watched(self, root: Path) -> Iterable[Path]:
        """The folders (watched with all below them) and single files whose changes matter."""

    def read(self, reading: Reading) -> None:
        """Turn one source into events. All files are read through `reading`."""


PROVIDERS: dict[str, Provider] = {"claude": Claude(), "codex": Codex()}
