"""What a provider is: it knows its own format and nothing about storage."""

import re
from collections.abc import Iterable
from pathlib import Path

from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source
from threadline.places import Places


class Provider:
    version = 1
    """Raise it when `read` would derive other events from the same files."""
    child_pattern: re.Pattern[bytes] | None = None
    """Where a sub-agent does not name its parent: this finds its id in the bytes of the parent's
    main file.
    """

    def roots(self, places: Places) -> Iterable[Path]:
        """Where a plugin's agent keeps its history.

        A built-in agent's are in its module in `threadline.agents`.
        """
        return ()

    def discover(self, listing: Listing) -> Iterable[Source]:
        """The sources under one root. This runs at every scan, so it lists files and opens few."""
        raise NotImplementedError

    def watched(self, root: Path) -> Iterable[Path]:
        """The folders (watched with all below them) and single files whose changes matter."""
        return [root]

    def read(self, reading: Reading) -> None:
        """Turn one source into events. All files are read through `reading`."""
        raise NotImplementedError

    def place(self, sample: Sample) -> str | None:
        """If this file is one of the agent's transcripts or databases, its path below a root.

        `import` tells formats apart by this, and reads a lone file as if it stood there.
        """
        return None
