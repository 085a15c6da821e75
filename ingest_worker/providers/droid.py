"""Factory's Droid: one JSON Lines file per session, with its totals in a file beside it."""

import re
from collections.abc import Iterator
from pathlib import Path

from ingest_worker.provider_kit import calls
from ingest_worker.provider_kit.json_values import (
    Json,
    as_integer,
    as_object,
    as_objects,
    as_text,
    as_time,
    embedded_json,
    required_object,
)
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.provider import Provider
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source
from ingest_worker.providers.formats import content, messages
from threadline.model import Action, Outcome, Relation

_TOKEN_NAMES = ("inputTokens", "cacheReadTokens", "cacheCreationTokens", "outputTokens")
_ACTIONS = {"Execute": Action.SHELL, "ExitSpecMode": Action.PLAN}
_BOOKKEEPING = ("todo_state", "agent_turn_outcome")
_PENDING = "__TOOL_RESULT_PENDING__"
_INTERRUPTIONS = ("Request interrupted by user", "Request cancelled by user")
_CUT_SHORT = re.compile(r"(?:Error: )?Tool execution (?:cancelled by user|was interrupted)")
_TODO = re.compile(r"^(?:[^\w\n\[]|\d)*+\[(pending|in_progress|completed)\] *(.+)$", re.MULTILINE)


class Droid(Provider):
    def discover(self, listing: Listing) -> Iterator[Source]:
        # Early versions kept them loose, and later ones in a folder for each project.
        for path in listing.walk(listing.root / "sessions"):
            if path.endswith(".jsonl") and (file := listing.file(path)):
                settings = listing.file(_settings_of(path))
                yield Source(file.name, Path(path).stem, [file, *filter(None, [settings])])

    def watched(self, root: Path) -> list[Path]:
        return [root / "sessions"]

    def read(self, reading: Reading) -> None:
        name, log = reading.source.key, reading.session(reading.source.native_id)
        settings = as_object(reading.document(_settings_of(name)))
        log.facts.model = log.facts.model or _model(settings.get("model"))
        log.facts.headless = "exec" in [tag.get("name") for tag in as_objects(settings.get("tags"))]
        reading.records(name, _Transcript(reading).add)
        # `inclusiveTokenUsage` would count the sub-agents too.
        if usage := as_object(settings.get("tokenUsage")):
            log.usage("session", messages.tokens_in(usage, _TOKEN_NAMES), is_total=True)

    def place(self, sample: Sample) -> str | None:
        first = sample.first
        if first.get("type") != "session_start" or not {"id", "title"} <= first.keys():
            return None
        return f"sessions/{sample.file_name(first['id'])}.jsonl"


def _settings_of(transcript: str) -> str:
    return transcript.removesuffix(".jsonl") + ".settings.json"


def _model(model_id: object) -> str:
    return as_text(model_id).removeprefix("custom:")


class _Transcript:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._log = reading.session(reading.source.native_id)

    def add(self, record: Json) -> None:
        log, kind, key = self._log, record.get("type"), as_text(record.get("id"))
        log.at = as_time(record.get("timestamp"))
        if kind == "session_start":
            self._describe(record)
        elif kind == "message":
            self._add_message(key, required_object(record, "message"))
        elif kind == "compaction_state":
            # On a change of provider it also saves the conversation so far, as plain text.
            if record.get("summaryKind") != "provider_switch_serialization":
                log.compaction(key, as_text(record.get("summaryText")))
        elif kind not in _BOOKKEEPING:
            self._reading.unknown(kind)

    def _describe(self, header: Json) -> None:
        facts = self._log.facts
        self._log.work_in(as_text(header.get("cwd")))
        title = as_text(header.get("sessionTitle") or header.get("title"))
        if caller := as_text(header.get("callingSessionId")):
            facts.parent, facts.relation = caller, Relation.SUBAGENT
            facts.parent_call_id = as_text(header.get("callingToolUseId"))
        else:
            facts.copied_from = as_text(header.get("parent"))
        if header.get("isSessionTitleManuallySet"):
            facts.name = title
        elif header.get("sessionTitleAutoStage"):  # Until then it is the first prompt, cut short.
            facts.title = title

    def _add_message(self, key: str, message: Json) -> None:
        log, blocks = self._log, content.blocks(message.get("content"))
        if message.get("visibility") == "user_only" or message.get("role") == "system":
            self._add_words(key, blocks, message)
        elif message.get("role") == "assistant":
            log.facts.model = _model(message.get("modelId")) or log.facts.model
            for block in blocks:
                self._add_reply(key, block)
        else:
            results = [block for block in blocks if block.get("type") == "tool_result"]
            for block in results:
                self._add_result(block)
            self._add_words(key, [block for block in blocks if block not in results], message)

    def _add_words(self, key: str, blocks: list[Json], message: Json) -> None:
        log, text, files = self._log, content.text_of(blocks), content.attachments(blocks)
        ran = as_object(embedded_json(text))
        if ran.get("type") == "bash_result":
            log.prompt(key, f"!{as_text(ran.get('command'))}")
            calls.add_call(log, key, "shell", {"command": ran.get("command")})
            output = calls.output_text([ran.get("stdout"), ran.get("stderr")])
            calls.add_result(log, key, output, as_integer(ran.get("exitCode")))
        elif message.get("visibility") == "llm_only":
            log.injected(key, text, files)
        elif (
            message.get("visibility") == "user_only"
            or message.get("role") == "system"
            or text in _INTERRUPTIONS
        ):
            log.notice(key, text)
        else:
            if text and key:
                log.landmark(key)
            log.prompt(key, text, files)

    def _add_reply(self, key: str, block: Json) -> None:
        if block.get("type") != "tool_use":
            for kind in messages.add_reply(self._log, key, [block]):
                self._reading.unknown(f"block/{kind}")
            return
        name, given = as_text(block.get("name")), block.get("input")
        if name == "TodoWrite" and (lines := _TODO.findall(as_text(as_object(given).get("todos")))):
            given = {"todos": [{"content": text, "status": status} for status, text in lines]}
        calls.add_call(self._log, block.get("id"), name, given, _ACTIONS.get(name))

    def _add_result(self, block: Json) -> None:
        body, failed = block.get("content"), bool(block.get("is_error"))
        text = calls.output_text(body)
        if text == _PENDING:
            return
        calls.add_result(
            self._log,
            block.get("tool_use_id"),
            text,
            is_error=failed,
            attachments=content.attachments(body),
            outcome=Outcome.INTERRUPTED if _CUT_SHORT.match(text) else None,
        )


PROVIDER = Droid
