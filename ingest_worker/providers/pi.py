"""pi: one JSON Lines file per session."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ingest_worker.provider_kit.json_values import BadRecord, as_object, as_text, decode, first_line
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.provider import Provider
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source, SourceFile
from ingest_worker.providers.formats.pi_entries import DATED_NAME, Entries, is_header, is_openclaws
from threadline.model import Relation

_TRANSCRIPT = "session.jsonl"
_COPIES = "subagent-artifacts"


class Pi(Provider):
    def discover(self, listing: Listing) -> Iterator[Source]:
        sessions = _sessions(listing.root)
        for folder in (str(sessions), *(project.path for project in listing.folders(sessions))):
            if Path(folder).name == _COPIES:
                continue
            for entry in listing.entries(folder):
                paths = [entry.path]
                # An extension keeps a session's sub-agents in a folder that is named after it.
                if entry.is_dir(follow_symlinks=False) and DATED_NAME.fullmatch(
                    f"{entry.name}.jsonl"
                ):
                    paths = [
                        path for path in listing.walk(entry.path) if _COPIES not in Path(path).parts
                    ]
                yield from filter(None, (_source(listing, path) for path in paths))

    def watched(self, root: Path) -> list[Path]:
        return [_sessions(root)]

    def read(self, reading: Reading) -> None:
        entries = Entries(reading)
        for folder in reading.source.key.split("/")[:-1]:
            if dated := DATED_NAME.fullmatch(f"{folder}.jsonl"):
                entries.log.facts.parent, entries.log.facts.relation = dated[1], Relation.SUBAGENT
        reading.records(_TRANSCRIPT, entries.add)

    def place(self, sample: Sample) -> str | None:
        if not is_header(sample.first) or sample.compressed or is_openclaws(sample):
            return None
        return f"sessions/{sample.file_name(sample.first['id'])}.jsonl"


def _source(listing: Listing, path: str) -> Source | None:
    if not (path.endswith(".jsonl") and (file := listing.file(path, _TRANSCRIPT))):
        return None
    dated = DATED_NAME.fullmatch(Path(path).name)
    native_id = dated[1] if dated else listing.derived(path, _header_id)
    return Source(listing.relative(path), native_id, [file]) if native_id else None


def _sessions(root: Path) -> Path:
    """The folder that holds the sessions.

    A root is the agent's folder, or a folder that it was told to keep sessions in.
    """
    is_agents = any((root / name).exists() for name in ("sessions", "settings.json", "auth.json"))
    return root / "sessions" if is_agents else root


def _header_id(file: SourceFile, data: bytes) -> str:
    with suppress(BadRecord):
        if is_header(header := as_object(decode(first_line(data))[0])):
            return as_text(header["id"])
    return ""


PROVIDER = Pi
