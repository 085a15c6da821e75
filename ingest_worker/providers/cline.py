"""Cline: the extension's tasks, and the sessions of its newer engine.

Both are JSON that is rewritten whole.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ingest_worker.provider_kit import calls
from ingest_worker.provider_kit.json_values import (
    Json,
    as_amount,
    as_integer,
    as_list,
    as_object,
    as_objects,
    as_text,
    as_time,
    embedded_json,
)
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.provider import Provider
from ingest_worker.provider_kit.questions import Answer
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source, entry
from ingest_worker.providers.formats import content, messages, tasks, wrappers
from ingest_worker.providers.formats.tasks.conversation import Conversation
from threadline.model import Action, Relation

_MESSAGES = "messages.json"
_MANIFEST = "manifest.json"
_COMPACTION = "compaction.json"
_PARENT = "parent.json"
_STORE, _RANK = "session", 3  # Above the tasks, since resuming one converts it.
_CONVERTED = "Warning: this is a legacy conversation"


class Cline(Provider):
    def discover(self, listing: Listing) -> Iterator[Source]:
        index = listing.root / "state/taskHistory.json"
        yield from tasks.discover(listing, index, listing.index(index))
        for folder in listing.folders(_sessions(listing.root)):
            manifest = listing.file(Path(folder.path, f"{folder.name}.json"), _MANIFEST)
            for file in listing.files(folder.path, f".{_MESSAGES}"):
                stem = Path(file.path).name.removesuffix(f".{_MESSAGES}")
                key = file.name
                file.name = _MESSAGES
                compaction = listing.file(Path(folder.path, f"{stem}.{_COMPACTION}"), _COMPACTION)
                files = [file, *filter(None, [manifest, compaction])]
                if stem == folder.name:
                    yield Source(key, stem, files, _STORE, _RANK)
                else:
                    files.append(entry(file.path, _PARENT, folder.name))
                    yield Source(key, f"{folder.name}__{stem}", files, _STORE, _RANK)

    def watched(self, root: Path) -> list[Path]:
        return [root / "tasks", root / "state/taskHistory.json", _sessions(root)]

    def read(self, reading: Reading) -> None:
        if reading.source.store == _STORE:
            _Session(reading).read()
        else:
            tasks.read(reading)

    def place(self, sample: Sample) -> str | None:
        document = sample.document
        if document.get("agent") in ("lead", "subagent", "teammate") and document.keys() >= {
            "sessionId",
            "messages",
        }:
            name = sample.file_name(document["sessionId"])
            return f"sessions/{name}/{name}.{_MESSAGES}"
        return tasks.place(sample, is_roo=False)


def _sessions(root: Path) -> Path:
    """The folder that holds the sessions.

    A root is a data folder, or the folder that Cline was told to keep sessions in.
    """
    holds_sessions = not (root / "sessions").exists() and any(root.glob(f"*/*.{_MESSAGES}"))
    return root if holds_sessions else root / "sessions"


class _Session:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._log = reading, reading.session(reading.source.native_id)
        self._task = Conversation(reading, self._log, requests=[])
        self._converted = 0
        """How many of the first messages came from a task, and are in its format."""
        self._compaction: Json = {}
        self._ids: set[str] = set()

    def read(self) -> None:
        reading = self._reading
        document = reading.whole_document(_MESSAGES, dict)
        if not isinstance(document.get("messages"), list):
            reading.skipped(_MESSAGES, "it has no list of messages")
        said = as_objects(document.get("messages"))
        self._describe(as_object(reading.document(_MANIFEST)), document)
        self._compaction = as_object(reading.document(_COMPACTION))
        self._ids = {as_text(message.get("id")) for message in said} - {""}
        texts = [content.text_of(message.get("content")) for message in said]
        if texts and (texts[0].startswith("<task>") or any(_CONVERTED in text for text in texts)):
            self._converted = next(
                (n for n, text in enumerate(texts) if "<user_input" in text), len(texts)
            )
        reading.each(_MESSAGES, enumerate(said, 1), self._add)

    def _describe(self, manifest: Json, document: Json) -> None:
        facts, metadata = self._log.facts, as_object(manifest.get("metadata"))
        self._log.work_in(as_text(manifest.get("cwd") or manifest.get("workspace_root")))
        facts.model = as_text(manifest.get("model"))
        facts.branch = as_text(as_object(metadata.get("git")).get("branch"))
        if parent := self._reading.document(_PARENT):
            facts.parent = parent
            facts.relation = Relation.SUBAGENT
            facts.agent_type = as_text(document.get("agent"))
        else:
            facts.title = as_text(metadata.get("title"))
            facts.created_at = (
                as_time(manifest.get("started_at") or manifest.get("created_at")) or 0
            )
            facts.copied_from = as_text(as_object(metadata.get("fork")).get("forkedFromSessionId"))

    def _add(self, numbered: tuple[int, Json]) -> None:
        log, facts, (number, message) = self._log, self._log.facts, numbered
        key, body = as_text(message.get("id")), message.get("content")
        at = as_time(message.get("ts"))
        log.at = at or log.at
        log.inherited = bool(facts.copied_from and at and at < facts.created_at)
        facts.model = as_text(as_object(message.get("modelInfo")).get("id")) or facts.model
        if as_object(message.get("metadata")).get("displayOnly") or content.text_of(
            body
        ).startswith(_CONVERTED):
            log.notice(key, content.text_of(body))
        elif number <= self._converted:
            self._task.add(message)
        elif message.get("role") == "assistant":
            for kind in messages.add_reply(log, key, body):
                self._reading.unknown(f"block {kind}")
        elif message.get("role") == "user":
            self._user(key, body)
        else:
            self._reading.unknown(message.get("role"))
        if spent := as_object(message.get("metrics")):
            names = ("inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens")
            tokens = messages.tokens_in(spent, names, sent_includes_cache=True)
            log.usage(key or str(number), tokens, as_amount(spent.get("cost")))
        if number == as_integer(self._compaction.get("source_message_count")):
            added = (
                one
                for one in as_objects(self._compaction.get("messages"))
                if one.get("id") not in self._ids
            )
            log.compaction("", content.text_of(next(added, {}).get("content")))

    def _user(self, key: str, body: Any) -> None:
        for block in content.blocks(body):
            if block.get("type") == "tool_result":
                self._result(block)
        context, rest = wrappers.inside(content.text_of(body), "mode_notice")
        typed, around = wrappers.inside(rest, "user_input", "user_command")
        if typed or "<user_input" in rest:
            context = f"{context}\n{around}".strip()
        elif rest.startswith(("[SYSTEM]", "<system-reminder>")):
            context = f"{context}\n{rest}".strip()
        else:
            typed = rest
        self._log.injected(key, context)
        self._log.prompt(key, typed, content.attachments(body))

    def _result(self, block: Json) -> None:
        """Add a call's result.

        Most tools take several requests at once, and answer each with its own outcome.
        """
        log, body = self._log, embedded_json(block.get("content"))
        outcomes = as_objects(as_list(body) or [body])
        if not outcomes or not all(outcome.keys() >= {"query", "success"} for outcome in outcomes):
            call_id = as_text(block.get("tool_use_id"))
            if (asked := log.asked(call_id)) and not block.get("is_error"):
                words = calls.output_text(block.get("content"))  # The answer is the whole result.
                log.result(call_id, words, answers=[Answer(words, asked[0].text)])
            else:
                messages.add_result_block(log, block)
            return
        call_id = as_text(block.get("tool_use_id"))
        failures = [one for one in outcomes if not one["success"]]
        parts = [one.get("result") or one.get("error") for one in outcomes]
        code = None
        if log.called(call_id)[1] == Action.SHELL:
            code = calls.exit_code_in(as_text(failures[0].get("error"))) if failures else 0
        attachments = [attachment for part in parts for attachment in content.attachments(part)]
        log.result(
            call_id,
            calls.output_text(parts),
            code,
            bool(failures or block.get("is_error")),
            [],
            attachments,
        )


PROVIDER = Cline
