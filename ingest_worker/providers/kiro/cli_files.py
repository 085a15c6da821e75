"""The CLI's files: an append-only transcript, and a description that is rewritten each turn."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from ingest_worker.provider_kit.json_values import (
    Json,
    as_object,
    as_objects,
    as_text,
    as_time,
    required_object,
)
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source, SourceFile
from ingest_worker.providers.formats import cells
from ingest_worker.providers.kiro import tools
from ingest_worker.providers.kiro.names import real_model, real_title
from threadline.model import Attachment, Relation

STORE = "cli"
_TRANSCRIPT, _SIDECAR = "session.jsonl", "session.json"
_MESSAGES = ("Prompt", "AssistantMessage", "ToolResults")


class _State(Struct):
    at: int | None = None
    reply_id: str = ""
    reply: str = ""
    """The text so far of a reply that the next line may continue."""


def discover(listing: Listing) -> Iterator[Source]:
    for entry in listing.entries(listing.root / "sessions/cli"):
        path = Path(entry)
        if path.suffix == ".jsonl" and (transcript := listing.file(path, _TRANSCRIPT)):
            others = [
                listing.file(path.with_suffix(ending), f"session{ending}")
                for ending in (".json", ".history")
            ]
            # The CLI's database may hold the session too, and the one that was updated last wins.
            rank = listing.derived(path.with_suffix(".json"), _updated_at) or transcript.modified
            yield Source(path.stem, path.stem, [transcript, *filter(None, others)], STORE, rank)


def place(sample: Sample) -> str | None:
    is_ours = sample.first.get("kind") in _MESSAGES and "data" in sample.first
    return f"sessions/cli/{sample.file_name(None)}.jsonl" if is_ours else None


def read(reading: Reading) -> None:
    reading.records(_TRANSCRIPT, _Transcript(reading).add)


def _updated_at(file: SourceFile, data: bytes) -> int | None:
    return as_time(cells.optional_object(data).get("updated_at"))


class _Transcript:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._state = reading, reading.state(_State)
        self._log = log = reading.session(reading.source.native_id)
        about = as_object(reading.document(_SIDECAR))
        model_state = as_object(as_object(about.get("session_state")).get("rts_model_state"))
        log.work_in(as_text(about.get("cwd")))
        log.facts.title = real_title(about.get("title"))
        log.facts.model = real_model(as_object(model_state.get("model_info")).get("model_id"))
        log.facts.created_at = as_time(about.get("created_at")) or 0
        log.facts.updated_at = as_time(about.get("updated_at")) or 0
        if parent := as_text(about.get("parent_session_id")):
            log.facts.parent, log.facts.relation = parent, Relation.SUBAGENT

    def add(self, record: Json) -> None:
        log, state, kind = self._log, self._state, record.get("kind")
        if kind not in (*_MESSAGES, "Compaction"):
            self._reading.unknown(kind)
            return
        data = required_object(record, "data")
        key, blocks = as_text(data.get("message_id")), as_objects(data.get("content"))
        log.at = state.at = as_time(as_object(data.get("meta")).get("timestamp")) or state.at
        if kind != "AssistantMessage" or not key or key != state.reply_id:
            state.reply_id, state.reply = key, ""
        if kind == "Compaction":
            log.compaction(key, as_text(data.get("summary")))
        elif kind == "Prompt":
            typed = [as_text(block.get("data")) for block in blocks if block.get("kind") == "text"]
            images = [Attachment("image") for block in blocks if block.get("kind") == "image"]
            log.prompt(key, "\n".join(typed), images)
        for block in blocks:
            if kind != "Prompt" or block.get("kind") == "toolResult":
                self._add_block(key, block.get("kind"), block.get("data"))

    def _add_block(self, key: str, kind: object, data: object) -> None:
        log, state, details = self._log, self._state, as_object(data)
        if kind == "text":
            has_begun = bool(key and state.reply.strip())
            if not key:
                state.reply = ""
            state.reply += as_text(data)
            if has_begun:
                log.amend(key, text=state.reply)
            else:
                log.reply(key, state.reply)
            return
        state.reply = ""
        if kind == "thinking":
            log.thinking(key, as_text(details.get("text") or data))
        elif kind == "toolUse":
            tools.add_call(log, details.get("toolUseId"), details.get("name"), details.get("input"))
        elif kind == "toolResult":
            parts = [
                part.get("data")
                for part in as_objects(details.get("content"))
                if part.get("kind") != "image"
            ]
            tools.add_result(log, details.get("toolUseId"), parts, details.get("status") == "error")
        elif kind != "image":
            self._reading.unknown(f"block {kind}")
