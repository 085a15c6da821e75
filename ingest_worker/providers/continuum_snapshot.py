"""Continuum's snapshot: all the sessions of one source, as plain text by role."""

import ntpath
from collections.abc import Iterator

from ingest_worker.provider_kit.json_values import (
    BadRecord,
    Json,
    as_object,
    as_objects,
    as_text,
    as_time,
)
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.provider import Provider
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source, entry

_FILE = "session.json"


class ContinuumSnapshot(Provider):
    """Reads Continuum's snapshots. Its root is the file itself."""

    def discover(self, listing: Listing) -> Iterator[Source]:
        snapshot, file = as_object(listing.index(listing.root)), listing.file(listing.root)
        if not file or listing.problems:
            return
        if snapshot.get("schema_version") != 1:
            raise BadRecord(
                f"it is of schema {snapshot.get('schema_version')}, and this threadline"
                " reads schema 1"
            )
        for session in as_objects(snapshot.get("sessions")):
            # Two sources may use the same id for different sessions.
            native_id = f"{as_text(snapshot.get('source_id'))}/{as_text(session.get('native_id'))}"
            part = entry(file.path, _FILE, session)
            part.modified = file.modified
            yield Source(native_id, native_id, [part])

    def read(self, reading: Reading) -> None:
        session = reading.whole_document(_FILE, dict)
        log = reading.session(reading.source.native_id)
        log.facts.title = as_text(session.get("title"))
        log.facts.created_at, log.facts.updated_at = (
            as_time(session.get(f"{when}_at")) or 0 for when in ("created", "updated")
        )
        if ntpath.isabs(project := as_text(session.get("project"))) or project.startswith("/"):
            log.work_in(project)

        def add(event: Json) -> None:
            key = as_text(event.get("native_id"))
            text = as_text(event.get("text"))
            role = as_text(event.get("role"))
            log.at = as_time(event.get("created_at"))
            adders = {"user": log.prompt, "assistant": log.reply, "context": log.injected}
            if role in adders:
                adders[role](key, text)
            elif role == "tool":
                log.result(key, text)
            else:
                reading.unknown(role)

        reading.each(_FILE, as_objects(session.get("events")), add)

    def place(self, sample: Sample) -> str | None:
        return "." if {"schema_version", "source_id"} <= sample.keys else None


PROVIDER = ContinuumSnapshot
