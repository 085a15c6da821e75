"""OpenCode: two trees of JSON files and two sets of tables, which may all hold the same session."""

from collections.abc import Iterator
from pathlib import Path

from ingest_worker.provider_kit import databases
from ingest_worker.provider_kit.json_values import as_object, as_objects
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.provider import Provider
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source
from ingest_worker.providers.formats import message_parts
from ingest_worker.providers.opencode import sessions, stores

_DATABASE = "opencode.db"


class OpenCode(Provider):
    def discover(self, listing: Listing) -> Iterator[Source]:
        for path in _databases(listing.root):
            yield from listing.database(path, stores.in_database)
        yield from stores.in_trees(listing)
        yield from stores.in_exports(listing)

    def watched(self, root: Path) -> list[Path]:
        files = [file for path in _databases(root) for file in databases.watched(path)]
        return [
            *files,
            root / "storage",
            root / stores.EXPORTS,
            *root.glob("project/*/storage/session"),
        ]

    def read(self, reading: Reading) -> None:
        sessions.read(reading)

    def place(self, sample: Sample) -> str | None:
        if message_parts.database_owner(sample) == "opencode" or sample.has_table(
            "session_v2", "id directory"
        ):
            return _DATABASE
        info = as_object(sample.document.get("info"))
        messages = as_objects(sample.document.get("messages"))
        if "id" in info and messages and {"info", "parts"} <= messages[0].keys():
            return f"{stores.EXPORTS}/{sample.file_name(info['id'])}.json"
        return None


def _databases(root: Path) -> list[Path]:
    """The databases under a root. Each release channel has its own."""
    return [root] if root.is_file() else [root / _DATABASE, *sorted(root.glob("opencode-*.db"))]


PROVIDER = OpenCode
