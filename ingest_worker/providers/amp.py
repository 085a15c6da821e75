"""Amp: one JSON file for each thread. Its current versions keep threads on its server only."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from ingest_worker.provider_kit import calls
from ingest_worker.provider_kit.batch import fingerprint
from ingest_worker.provider_kit.json_values import (
    Json,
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
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source
from ingest_worker.providers.formats import content, messages, wrappers
from threadline.model import Action, Tokens

_THREAD = "thread.json"
_LAST_LOCAL_THREADS = datetime(2026, 4, 1, tzinfo=UTC).timestamp() * 1000
_ON_THE_SERVER = (
    "Amp has kept its threads on its server since March 2026;"
    " save one with `amp threads export ID`, then run `threadline import` on the file"
)
_TOKENS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens")
_FAILED = ("error", "cancelled", "rejected-by-user")


class Amp(Provider):
    def discover(self, listing: Listing) -> Iterator[Source]:
        threads = listing.files(listing.root / "threads", ".json")
        if not listing.problems and all(
            thread.modified < _LAST_LOCAL_THREADS for thread in threads
        ):
            listing.note(listing.root, _ON_THE_SERVER)
        for thread in threads:
            native_id, thread.name = Path(thread.path).stem, _THREAD
            yield Source(native_id, native_id, [thread])

    def watched(self, root: Path) -> list[Path]:
        return [root / "threads"]

    def read(self, reading: Reading) -> None:
        _Thread(reading).read()

    def place(self, sample: Sample) -> str | None:
        document = sample.document
        first = next(iter(as_objects(document.get("messages"))), {})
        has_own_marks = as_text(document.get("id")).startswith("T-") or (
            "created" in document and "messageId" in first
        )
        return (
            f"threads/{sample.file_name(document.get('id'))}.json"
            if has_own_marks and "role" in first
            else None
        )


class _Thread:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._log = reading, reading.session(reading.source.native_id)
        self._ledger_models: dict[str, str] = {}
        self._has_usage = False
        self._prompted = 0

    def read(self) -> None:
        log, thread = self._log, self._reading.whole_document(_THREAD, dict)
        facts, environment = log.facts, as_object(as_object(thread.get("env")).get("initial"))
        tree = next(iter(as_objects(environment.get("trees"))), {})
        repository = as_object(tree.get("repository"))
        log.work_in(wrappers.local_path(as_text(tree.get("uri"))))
        facts.branch = as_text(repository.get("ref")).removeprefix("refs/heads/")
        facts.remote, facts.title = as_text(repository.get("url")), as_text(thread.get("title"))
        tags = map(as_text, as_list(environment.get("tags")))
        facts.model = next(
            (tag.removeprefix("model:") for tag in tags if tag.startswith("model:")), ""
        )
        log.at = as_time(thread.get("created"))
        traces = as_objects(as_object(thread.get("meta")).get("traces"))
        facts.created_at = log.at or 0
        facts.updated_at = max((as_time(trace.get("endTime")) or 0 for trace in traces), default=0)
        ledger = as_objects(as_object(thread.get("usageLedger")).get("events"))
        for event in ledger:
            if event.get("operationType") != "title-generation":
                self._ledger_models[str(event.get("toMessageId"))] = as_text(event.get("model"))
        self._reading.each(_THREAD, as_objects(thread.get("messages")), self._add)
        if not self._has_usage:
            self._count(ledger)

    def _add(self, message: Json) -> None:
        log, role, usage = self._log, message.get("role"), as_object(message.get("usage"))
        number, blocks = str(message.get("messageId", "")), content.blocks(message.get("content"))
        log.at = (
            as_time(as_object(message.get("meta")).get("sentAt"))
            or as_time(usage.get("timestamp"))
            or log.at
        )
        if role == "assistant":
            self._add_reply(number, message, blocks)
        elif role in ("user", "info"):
            for block in blocks:
                self._add_block(number, block)
            text = content.text_of(blocks)
            if role == "user" and text:
                self._prompted = fingerprint(text)
            (log.prompt if role == "user" else log.injected)("", text, content.attachments(blocks))
        else:
            self._reading.unknown(role)

    def _add_reply(self, number: str, message: Json, blocks: list[Json]) -> None:
        log = self._log
        usage = as_object(message.get("usage"))
        state = as_object(message.get("state"))
        log.facts.model = (
            as_text(usage.get("model")) or self._ledger_models.get(number) or log.facts.model
        )
        # Editing a prompt cuts the thread there, and the numbers after it may be used again.
        key = number and f"{number}:{self._prompted}"
        for kind in messages.add_reply(
            log, key, [block for block in blocks if block.get("type") != "provider"]
        ):
            self._reading.unknown(kind)
        log.notice(key, as_text(as_object(state.get("error")).get("message")))
        if usage:
            self._has_usage = True
            tokens = messages.tokens_in(usage, _TOKENS)
            if log.facts.model.startswith("gpt-"):
                # These models have no cache to write to, and their uncached input is reported as
                # that.
                tokens = Tokens(
                    tokens.input + tokens.cache_write, tokens.cache_read, 0, tokens.output
                )
            log.usage(key or f"{log.at}:{usage}", tokens)

    def _add_block(self, number: str, block: Json) -> None:
        log, kind = self._log, block.get("type")
        if kind == "tool_result" and "run" in block:
            self._add_run(
                as_text(block.get("toolUseID") or block.get("tool_use_id")), as_object(block["run"])
            )
        elif kind == "tool_result":
            messages.add_result_block(log, {"tool_use_id": block.get("toolUseID")} | block)
        elif kind == "manual_bash_invocation":
            call_id = calls.add_call(
                log, number and f"manual-{number}", kind, block.get("args"), Action.SHELL
            )
            self._add_run(call_id, as_object(block.get("toolRun")))
        elif kind == "summary":
            summary = block.get("summary")
            log.compaction("", as_text(as_object(summary).get("summary") or summary))
        elif kind != "text" and not content.attachments(block):
            self._reading.unknown(kind)

    def _add_run(self, call_id: str, run: Json) -> None:
        if (status := run.get("status")) not in ("done", *_FAILED):
            return
        result, error = run.get("result"), run.get("error")
        details = as_object(result)
        output = next(
            (details[key] for key in ("output", "content", "diff") if key in details), result
        )
        text = calls.output_text(output) or calls.output_text(
            as_object(error).get("message") or error
        )
        exit_code = as_integer(details.get("exitCode"))
        text = text or (status if status in _FAILED else "")
        exit_code = None if exit_code == -1 else exit_code
        self._log.result(call_id, text, exit_code, status in _FAILED, outcome=calls.stop_of(status))

    def _count(self, ledger: list[Json]) -> None:
        log, model, last = self._log, self._log.facts.model, self._log.at
        for number, event in enumerate(ledger):
            spent = as_object(event.get("tokens"))
            log.facts.model = as_text(event.get("model")) or model
            log.at = as_time(event.get("timestamp")) or last
            log.usage(
                f"ledger-{number}", messages.tokens(spent.get("input"), 0, 0, spent.get("output"))
            )
        log.facts.model = model or log.facts.model


PROVIDER = Amp
