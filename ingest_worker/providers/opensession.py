"""OpenSession, an interchange format: one JSON document for one session of any agent."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from ingest_worker.provider_kit import calls
from ingest_worker.provider_kit.json_values import (
    BadRecord,
    Json,
    as_amount,
    as_integer,
    as_list,
    as_object,
    as_objects,
    as_text,
    as_time,
)
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.provider import Provider
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source
from ingest_worker.providers.formats import messages, trees
from threadline import agents
from threadline.model import Action, Attachment, Kind, Origin, Outcome, Relation
from threadline.text import one_line

_FILE = "session.json"
_NOTICES = ("system_prompt", "notice", "error", "model_change", "subagent_spawn", "subagent_return")
_SILENT = ("compaction_boundary", "branch", "carrier")
_CONVERSATION = ("", "prompt", "reply", "tool_result")
_ORIGINS = {
    "human": Origin.HUMAN,
    "model": Origin.AGENT,
    "subagent": Origin.AGENT,
    "unknown": Origin.UNKNOWN,
}


class OpenSession(Provider):
    """Reads files in the OpenSession format. Its root is the file itself."""

    def discover(self, listing: Listing) -> Iterator[Source]:
        document, file = _snake_case(listing.index(listing.root)), listing.file(listing.root, _FILE)
        if not file or listing.problems:
            return
        if not (native_id := as_text(document.get("id"))) or "messages" not in document:
            raise BadRecord("it lacks `id` or `messages`")
        yield Source(native_id, native_id, [file], rank=as_time(document.get("updated_at")) or 0)

    def read(self, reading: Reading) -> None:
        document = _snake_case(reading.whole_document(_FILE, dict))
        log = reading.session(reading.source.native_id)
        _describe(log, document)
        log.notice("system", as_text(document.get("system_prompt")))
        items = [_snake_case(message) for message in as_objects(document.get("messages"))]
        ids = [as_text(message.get("id")) or f"#{number}" for number, message in enumerate(items)]
        # A message without a parent follows the one before it.
        parents = {
            name: as_text(message.get("parent_id")) or before
            for name, before, message in zip(ids, [None, *ids], items, strict=False)
        }
        undone = trees.abandoned(ids[-1] if ids else None, parents)
        reading.each(
            _FILE, items, partial(_add, reading, log, as_text(document.get("model")), undone)
        )

    def place(self, sample: Sample) -> str | None:
        return "." if sample.keys & {"open_session", "openSession"} else None


def _snake_case(value: Any) -> Json:
    """The value with its keys in snake case. Version 0.2 spelled its keys in camelCase."""
    return {_snake(key): item for key, item in as_object(value).items()}


def _snake(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def _describe(log: SessionLog, document: Json) -> None:
    facts = log.facts
    git = as_object(document.get("git"))
    lineage = as_object(document.get("lineage"))
    log.work_in(as_text(document.get("cwd")))
    facts.title, facts.model = as_text(document.get("title")), as_text(document.get("model"))
    facts.branch, facts.remote = as_text(git.get("branch")), as_text(git.get("remote"))
    facts.created_at, facts.updated_at = (
        as_time(document.get(f"{when}_at")) or 0 for when in ("created", "updated")
    )
    facts.parent = as_text(lineage.get("parent"))
    facts.parent_call_id = as_text(lineage.get("spawned_by_tool_use"))
    harness = as_text(document.get("harness")).replace("kimi-code", "kimi")
    if agents.is_built_in(harness) and harness != "opensession":
        # The agent's own session may be in the archive too, and must not match twice.
        facts.copied_provider = harness
        facts.copied_from = as_text(document.get("id"))
        facts.relation = Relation.PORT
    else:
        facts.copied_from = as_text(lineage.get("forked_from"))
    if facts.parent:
        facts.relation = Relation.SUBAGENT


def _add(reading: Reading, log: SessionLog, model: str, undone: set[str], message: Json) -> None:
    key, kind, role = as_text(message.get("id")), as_text(message.get("kind")), message.get("role")
    log.at, log.abandoned = as_time(message.get("timestamp")), key in undone
    log.facts.model = as_text(message.get("model")) or model
    blocks = [_snake_case(block) for block in as_objects(message.get("content"))]
    blocks = [
        block | {"type": _snake(as_text(block.get("type") or block.get("kind")))}
        for block in blocks
    ]
    text = "\n".join(as_text(block.get("text")) for block in blocks if block["type"] == "text")
    if kind == "compaction_summary":
        log.compaction(key, text)
    elif kind in _NOTICES or role == "system":
        log.notice(key, text)
    elif kind not in (*_CONVERSATION, "injected_context"):
        if kind not in _SILENT:
            reading.unknown(kind)
    elif role == "user":
        origin = _ORIGINS.get(as_text(message.get("origin")) or "human", Origin.INJECTED)
        if origin == Origin.HUMAN and kind != "injected_context":
            log.prompt(key, text, _attachments(blocks))
        else:
            origin = Origin.INJECTED if kind == "injected_context" else origin
            log.message(key, Kind.USER, origin, text, _attachments(blocks))
        blocks = [block for block in blocks if block["type"] == "tool_result"]
    if kind in _CONVERSATION and role != "system":
        for block in blocks:
            _add_block(
                reading,
                log,
                key,
                block,
                as_object(as_object(message.get("extra")).get("threadline")),
            )
    if usage := _snake_case(message.get("usage")):
        names = ("input_tokens", "cache_read_tokens", "cache_creation_tokens", "output_tokens")
        log.usage(
            key or f"{log.at}:{text}:{blocks}",
            messages.tokens_in(usage, names),
            as_amount(usage.get("cost_usd")),
        )


def _add_block(reading: Reading, log: SessionLog, key: str, block: Json, ours: Json) -> None:
    if block["type"] == "tool_result":
        exit_code = as_integer(as_object(block.get("details")).get("exit_code"))
        text = calls.output_text(block.get("content"))
        outcome = Outcome(ours["outcome"]) if ours.get("outcome") in list(Outcome) else None
        calls.add_result(
            log,
            block.get("tool_use_id"),
            text,
            exit_code,
            bool(block.get("is_error")),
            outcome=outcome,
        )
    elif block["type"] == "tool_use" and ours.get("action") in list(Action):
        call_id, name, command = map(
            as_text, (block.get("id"), block.get("name"), ours.get("command"))
        )
        paths = map(as_text, as_list(ours.get("paths")))
        log.call(call_id, name, Action(ours["action"]), block.get("input"), command, paths)
    else:
        for unknown in messages.add_reply(log, key, block):
            reading.unknown(unknown)


def _attachments(blocks: list[Json]) -> list[Attachment]:
    return [
        Attachment(
            one_line(as_text(block.get("mime") or block.get("media_type")) or block["type"]),
            one_line(as_text(block.get("path") or block.get("data_ref")), 300),
        )
        for block in blocks
        if block["type"] in ("file", "image")
    ]


PROVIDER = OpenSession
