"""threadline's own JSON export.

Its originals go through their provider again, so it returns as the same session.
"""

import base64
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from ingest_worker import providers
from ingest_worker.archive import label_writer
from ingest_worker.imports.detection import Found
from ingest_worker.provider_kit.batch import bytes_fingerprint
from ingest_worker.provider_kit.json_values import as_time, decode
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.sources import Alias, Source, SourceFile
from threadline import EXPORT_VERSION
from threadline.errors import ThreadlineError
from threadline.store.labels import Kind, Label


class _Source(Struct, frozen=True):
    number: int
    key: str
    native_id: str
    store: str
    rank: int


class _Original(Struct):
    name: str
    source: _Source
    reading: int
    records: list[str | dict[str, str]]


class _Label(Struct):
    kind: Kind
    text: str
    removed: bool
    changed_at: datetime


class _Session(Struct):
    provider: str
    native_id: str = ""
    started_at: str | None = None
    updated_at: str | None = None


class _Header(Struct):
    version: int


class Export(Struct):
    session: _Session
    originals: list[_Original]
    labels: list[_Label] = []

    def label_changes(self) -> list[Label]:
        return [
            Label(one.kind, one.text, one.removed, round(one.changed_at.timestamp() * 1000))
            for one in self.labels
        ]


def is_own_export(sample: Sample) -> bool:
    return (
        "format" in sample.keys
        and re.search(rb'"format"\s*:\s*"threadline"', sample.head) is not None
    )


def reads(export: Export, shown: str, staging: Path) -> Iterator[list[Found]]:
    """For each source, its files as they stood at each read, oldest first."""
    modified = as_time(export.session.updated_at) or 0
    by_source: dict[_Source, dict[int, list[SourceFile]]] = defaultdict(lambda: defaultdict(list))
    staging.mkdir(parents=True, exist_ok=True)
    for number, original in enumerate(export.originals):
        data, staged = b"".join(map(_bytes, original.records)), staging / str(number)
        staged.write_bytes(data)
        file = SourceFile(original.name, str(staged), len(data), modified, bytes_fingerprint(data))
        by_source[original.source][original.reading].append(file)
    # In the order first read: a store without events describes a session only once another has made
    # it.
    for source, readings in sorted(by_source.items(), key=lambda pair: min(pair[1])):
        listing = Listing(
            staging, alias=Alias(str(staging), f"{shown}#{source.number}", whole=True)
        )
        files: dict[str, SourceFile] = {}
        found = []
        for reading in sorted(readings):
            files |= {file.name: file for file in readings[reading]}
            one = Source(
                source.key, source.native_id, list(files.values()), source.store, source.rank
            )
            one.first_seen = as_time(export.session.started_at) or 0
            found.append(Found(export.session.provider, listing, [one]))
        yield found


def load(path: Path, shown: str) -> Export:
    try:
        document = decode(path.read_bytes())[0]
        if msgspec.convert(document, _Header).version > EXPORT_VERSION:
            raise ThreadlineError(
                "newer_format", f"{shown} was written by a newer threadline.", "Upgrade threadline."
            )
        export = msgspec.convert(document, Export)
        for original in export.originals:
            # A provider may look for side files by the key.
            if re.search(r"^[/\\]|^\w:|(?:^|[/\\])\.\.(?:$|[/\\])", original.source.key):
                raise ValueError("a source's key leaves its folder")
            for record in original.records:
                _bytes(record)
        _check_labels(export)
    except (ValueError, KeyError, msgspec.DecodeError) as error:
        raise ThreadlineError(
            "bad_export", f"{shown} is a damaged export: {error}.", "Export it again."
        ) from None
    if export.session.provider not in providers.names():
        message = (
            f"{shown} holds a session of the provider {export.session.provider!r}, which is"
            " not installed."
        )
        raise ThreadlineError("bad_export", message, "Install the package that adds it.")
    return export


def _check_labels(export: Export) -> None:
    try:
        for label in export.label_changes():
            label_writer.check(label)
    except ThreadlineError as error:
        raise ValueError(f"a label is not valid ({error.message})") from None


def _bytes(record: str | dict[str, str]) -> bytes:
    return record.encode() if isinstance(record, str) else base64.b64decode(record["base64"])
