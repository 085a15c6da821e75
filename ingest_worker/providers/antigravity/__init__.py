"""Antigravity: a database of protobuf steps for each conversation, and transcripts
that mirror it.
"""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ingest_worker.provider_kit import databases
from ingest_worker.provider_kit.batch import fingerprint
from ingest_worker.provider_kit.json_values import as_object, as_text
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.provider import Provider
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source, SourceFile, database_rows, entry
from ingest_worker.providers.antigravity import steps, transcript
from ingest_worker.providers.antigravity.common import CHILD, project_folder
from ingest_worker.providers.formats import cells

_DATABASE, _TRANSCRIPT = "database", "transcript"
_GENERATED = ".system_generated"
# From the poorer to the fuller: the first cuts long fields.
_TRANSCRIPTS = ("transcript.jsonl", "transcript_full.jsonl")
_PROJECT, _TITLE = "project.json", "title.json"


class Antigravity(Provider):
    child_pattern = re.compile(CHILD.pattern.encode())

    def discover(self, listing: Listing) -> Iterator[Source]:
        root, conversations = listing.root, defaultdict(list)
        for source in (*_transcripts(listing), *_databases(listing)):
            conversations[source.native_id].append(source)
        folders = listing.derived(root / "history.jsonl", _workspaces) or {}
        titles = {
            one.native_id: one.files
            for one in listing.database(root / "conversation_summaries.db", _titles)
        }
        for native_id, sources in conversations.items():
            brain = root / "brain" / native_id
            sources[-1].files += [*titles.get(native_id, []), *_named(listing.files(brain, ".md"))]
            for source in sources:
                if native_id in folders:
                    source.files.append(entry(root / "history.jsonl", _PROJECT, folders[native_id]))
                if source.store == _TRANSCRIPT or len(sources) == 1:
                    source.files += _named(listing.files(brain / _GENERATED / "tasks", ".log"))
                yield source
        for folder in (root / "conversations", root / "implicit"):
            if count := sum(
                Path(file.name).stem not in conversations for file in listing.files(folder, ".pb")
            ):
                listing.note(
                    folder,
                    f"holds encrypted conversations that only Antigravity can read ({count:,})",
                )

    def watched(self, root: Path) -> list[Path]:
        return [root / "conversations", root / "brain", root / "history.jsonl"]

    def read(self, reading: Reading) -> None:
        log = reading.session(reading.source.native_id)
        listed_folder = project_folder(as_text(reading.document(_PROJECT)))
        (steps if reading.source.store == _DATABASE else transcript).read(
            reading, log, listed_folder
        )
        log.facts.title = as_text(reading.document(_TITLE)) or log.facts.title

    def place(self, sample: Sample) -> str | None:
        if sample.has_table("steps", steps.COLUMNS):
            with databases.opened(sample.path) as db:
                meta = as_object(next(databases.select(db, "trajectory_meta", "cascade_id"), None))
            return f"conversations/{sample.file_name(meta.get('cascade_id'))}.db"
        if not {"step_index", "source", "type"} <= sample.first.keys():
            return None
        parts = sample.path.parts
        native_id = (
            parts[-4]
            if parts[-3:-2] == (_GENERATED,)
            else f"{fingerprint(sample.first) % 2**64:016x}"
        )
        return (
            f"brain/{sample.file_name(native_id)}/{_GENERATED}/logs/"
            f"{_TRANSCRIPTS['full' in sample.name]}"
        )


def _transcripts(listing: Listing) -> Iterator[Source]:
    for brain in listing.folders(listing.root / "brain"):
        for rank, name in enumerate(_TRANSCRIPTS):
            if file := listing.file(Path(brain, _GENERATED, "logs", name), transcript.LINES):
                yield Source(f"{brain.name}/{name}", brain.name, [file], _TRANSCRIPT, rank)


def _databases(listing: Listing) -> Iterator[Source]:
    for file in listing.files(listing.root / "conversations", ".db"):
        # Steps change in place, and the file holds one conversation, so any write to it counts.
        written = [file, *filter(None, [listing.file(f"{file.path}-wal")])]
        stamps, modified = [one.stamp for one in written], max(one.modified for one in written)
        if file.size:
            native_id = Path(file.path).stem
            rows = database_rows(file.path, steps.ROWS, stamps, modified, file.size)
            yield Source(native_id, native_id, [rows], _DATABASE, len(_TRANSCRIPTS))


def _named(files: list[SourceFile]) -> list[SourceFile]:
    """Side files under their bare names.

    The model writes in these folders, so a link could lead anywhere.
    """
    for file in files:
        file.name = Path(file.path).name
    return [file for file in files if not Path(file.path).is_symlink()]


def _workspaces(file: SourceFile, data: bytes) -> dict[str, str]:
    prompts = map(cells.optional_object, reversed(data.splitlines()))
    return {
        as_text(one.get("conversationId")): as_text(one["workspace"])
        for one in prompts
        if one.get("workspace")
    }


def _titles(db: sqlite3.Connection, path: Path) -> Iterator[Source]:
    for row in databases.select(db, "conversation_summaries", "conversation_id title"):
        if (native_id := as_text(row.get("conversation_id"))) and (
            title := as_text(row.get("title"))
        ):
            yield Source(native_id, native_id, [entry(path, _TITLE, title)])


PROVIDER = Antigravity
