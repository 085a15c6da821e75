"""The current IDE: a folder for each session, with an append-only file for it and for each
sub-agent.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath

from ingest_worker.provider_kit.batch import fingerprint
from ingest_worker.provider_kit.json_values import (
    Json,
    as_list,
    as_object,
    as_text,
    as_time,
    embedded_json,
)
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source
from ingest_worker.providers.formats import content
from ingest_worker.providers.kiro import tools
from ingest_worker.providers.kiro.names import real_model, real_title
from threadline.model import Attachment, Relation

STORE = "ide"
_MESSAGES, _SIDECAR, _SUBAGENTS = "messages.jsonl", "session.json", "sub-executions"
_BOOKKEEPING = ("turn_start", "turn_end", "session_start", "session_metadata", "usage_summary")


def discover(listing: Listing) -> Iterator[Source]:
    for workspace in listing.folders(listing.root / "sessions"):
        for folder in listing.folders(workspace.path):
            if messages := listing.file(Path(folder, _MESSAGES), _MESSAGES):
                children = listing.entries(Path(folder, _SUBAGENTS))
                names = [
                    _SIDECAR,
                    *(
                        f"{_SUBAGENTS}/{one.name}"
                        for one in children
                        if one.name.endswith(".jsonl")
                    ),
                ]
                files = [
                    messages,
                    *filter(None, (listing.file(Path(folder, name), name) for name in names)),
                ]
                # It outranks the earlier IDE's copy of a session.
                yield Source(listing.relative(folder.path), folder.name, files, STORE, rank=1)


def place(sample: Sample) -> str | None:
    kinds = {as_text(as_object(record.get("payload")).get("type")) for record in sample.records}
    if "user" not in kinds or "type" in sample.first or "timestamp" not in sample.first:
        return None
    folder = sample.path.parent.name
    session = (
        folder if folder.startswith("sess_") else f"sess_{fingerprint(sample.first) % 2**64:x}"
    )
    return f"sessions/imported/{sample.file_name(session)}/{_MESSAGES}"


def read(reading: Reading) -> None:
    main, about = reading.session(reading.source.native_id), as_object(reading.document(_SIDECAR))
    main.facts.title = real_title(about.get("title"))
    main.facts.created_at = as_time(about.get("createdAt")) or 0
    main.facts.updated_at = as_time(about.get("lastModifiedAt")) or 0
    logs = {_MESSAGES: main}
    for name in reading.names():
        if name.startswith(_SUBAGENTS):
            logs[name] = child = reading.session(PurePosixPath(name).stem)
            child.facts.parent, child.facts.relation = reading.source.native_id, Relation.SUBAGENT
    for name, log in logs.items():
        log.work_in(as_text(next(iter(as_list(about.get("workspacePaths"))), "")))
        log.facts.model = real_model(about.get("modelId"))
        reading.records(name, partial(_add, reading, log))


def _add(reading: Reading, log: SessionLog, record: Json) -> None:
    payload = as_object(record.get("payload")) or record
    key, kind = as_text(record.get("id")), payload.get("type") or payload.get("role")
    text, call_id = content.text_of(payload.get("content")), as_text(payload.get("toolCallId"))
    log.at = as_time(record.get("timestamp"))
    if kind == "user":
        attached = [
            Attachment(name[:-1])
            for name in ("images", "documents")
            for _ in as_list(payload.get(name))
        ]
        log.prompt(key, text, attached)
    elif kind == "assistant" and payload.get("operationType") == "Reasoning":
        log.thinking(key, "" if text == "..." else text)
    elif kind == "assistant":
        log.reply(key, text)
    elif kind == "tool_call":
        # A call may be written again when its status changes.
        if not log.called(call_id)[0]:
            tools.add_call(log, call_id, payload.get("toolName"), payload.get("args"))
    elif kind == "tool_result":
        output = payload.get("content")
        parsed = as_object(embedded_json(output))
        tools.add_result(
            log,
            call_id,
            [parsed if "exitCode" in parsed else output],
            payload.get("success") is False,
        )
    elif kind not in _BOOKKEEPING:
        reading.unknown(kind)
