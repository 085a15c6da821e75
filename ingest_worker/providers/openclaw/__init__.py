"""OpenClaw: pi's entries, in a database for each agent or, before 2026.8, in files."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ingest_worker.provider_kit import databases
from ingest_worker.provider_kit.json_values import BadRecord, Json, as_object, as_text, decode
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.provider import Provider
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source, SourceFile, entry
from ingest_worker.providers.formats.pi_entries import id_in, is_header, is_openclaws
from ingest_worker.providers.openclaw import database
from ingest_worker.providers.openclaw.entries import ABOUT, OpenClawEntries, unpacked

_TRANSCRIPT = "session.jsonl"
# Its lock files end in .sqlite too.
_DATABASE_NAME = re.compile(r"openclaw-agent(?!.*\.sqlite\.)(?:\.[^/]+)?\.sqlite")
# A reset or a deletion renames the transcript, with the reason and the time.
_TRANSCRIPT_NAME = re.compile(r".+\.jsonl(?:\.[a-z-]+\.\d[\w.:-]*)?(?:\.zst)?")
_NOT_A_SESSION = re.compile(
    r"\.(?:checkpoint\.|trajectory\.|acp-stream\.|migrated|bak)|\.(?:tmp|lock)$"
)
_NAMED_BY_HASH = re.compile(r"[0-9a-f]{64}\.jsonl\.zst")
_LONGEST_HEADER = 1 << 16


class OpenClaw(Provider):
    def discover(self, listing: Listing) -> Iterator[Source]:
        for agent in listing.folders(listing.root / "agents"):
            paths = [
                one.path
                for one in listing.entries(Path(agent.path, "agent"))
                if _DATABASE_NAME.fullmatch(one.name)
            ]
            stored = [source for path in paths for source in listing.database(path, database.find)]
            by_id = {source.native_id: source for source in stored}
            for file in listing.files(Path(agent.path, "sessions/cold"), ".jsonl.zst"):
                if owner := by_id.get(listing.derived(file.path, _archived_id) or ""):
                    file.name, file.compressed = database.cold_name(Path(file.path).name), True
                    owner.files.append(file)
            yield from stored
            yield from _file_sources(listing, Path(agent.path, "sessions"))

    def watched(self, root: Path) -> list[Path]:
        stores = [
            path
            for store in root.glob("agents/*/agent/openclaw-agent*.sqlite")
            for path in databases.watched(store)
        ]
        return [*root.glob("agents/*/sessions"), *stores]

    def read(self, reading: Reading) -> None:
        entries = OpenClawEntries(reading)
        if reading.source.store == database.STORE:
            database.read(reading, entries)
        else:
            reading.records(_TRANSCRIPT, entries.add_line)

    def place(self, sample: Sample) -> str | None:
        if sample.has_table("transcript_events", "session_id seq event_json"):
            return "agents/main/agent/openclaw-agent.sqlite"
        if is_header(sample.first) and (sample.compressed or is_openclaws(sample)):
            ending = ".jsonl.zst" if sample.compressed else ".jsonl"
            return f"agents/main/sessions/{sample.file_name(sample.first['id'])}{ending}"
        return None


def _file_sources(listing: Listing, folder: Path) -> Iterator[Source]:
    index = folder / "sessions.json"
    described = _described(as_object(listing.index(index)))
    for found in listing.entries(folder):
        if not _TRANSCRIPT_NAME.fullmatch(found.name) or _NOT_A_SESSION.search(found.name):
            continue
        file = listing.file(found.path, _TRANSCRIPT, compressed=found.name.endswith(".zst"))
        is_hashed = _NAMED_BY_HASH.fullmatch(found.name)
        if file and (
            native_id := listing.derived(found.path, _archived_id)
            if is_hashed
            else id_in(found.name)
        ):
            about = [entry(index, ABOUT, described[native_id])] if native_id in described else []
            yield Source(listing.relative(found.path), native_id, [file, *about], "jsonl")


def _described(index: Json) -> dict[str, Json]:
    """What the index says of each session.

    The index is by key, a lasting address that points at one session after another.
    """
    items = {key: as_object(item) for key, item in index.items()}
    return {
        as_text(item.get("sessionId")): {
            "key": key,
            "label": item.get("label"),
            "display_name": item.get("displayName"),
            "parent": items.get(as_text(item.get("spawnedBy")), {}).get("sessionId"),
        }
        for key, item in items.items()
    }


def _archived_id(file: SourceFile, data: bytes) -> str:
    head = unpacked(data, _LONGEST_HEADER)
    with suppress(BadRecord):
        header = as_object(decode(head.partition(b"\n")[0])[0])
        return as_text(header.get("sessionId") or header.get("id"))
    raise BadRecord("its first line is not a session's header")


PROVIDER = OpenClaw
