"""Continue: one JSON file for each session, from its editor extensions and its CLI alike."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ingest_worker.provider_kit import calls
from ingest_worker.provider_kit.batch import fingerprint
from ingest_worker.provider_kit.json_values import (
    Json,
    as_amount,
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
from ingest_worker.providers.formats import content, messages, wrappers
from threadline.model import Action, Attachment, Tokens

_INDEX, _SESSION, _CREATED = "sessions.json", "session.json", "created.json"
_PLACEHOLDERS = ("New Session", "Untitled Session")
# Kiro's earlier IDE grew out of Continue, and its files differ only by these.
_KIRO_KEYS = {"selectedModel", "autonomyMode", "sessionType", "executionId"}
_TOOL_ERROR = re.compile(r"\AError executing tool \w+: ")
# Some models number their calls (`call_1`, `functions.NAME:0`), so unrelated sessions may share
# such an id.
_UNIQUE_ID_LENGTH = 16
_NUMBERED_ID = re.compile(r"[\w.-]+:\d+")


class Continue(Provider):
    def discover(self, listing: Listing) -> Iterator[Source]:
        index = listing.root / "sessions" / _INDEX
        created = {
            as_text(one.get("sessionId") or one.get("session_id")): one.get("dateCreated")
            for one in as_objects(listing.index(index))
        }
        for path in map(Path, listing.entries(index.parent)):
            if path.suffix == ".json" and path != index and (file := listing.file(path, _SESSION)):
                listed = (
                    [entry(index, _CREATED, created[path.stem])] if path.stem in created else []
                )
                yield Source(path.stem, path.stem, [file, *listed])

    def watched(self, root: Path) -> list[Path]:
        return [root / "sessions"]

    def read(self, reading: Reading) -> None:
        _Session(reading).read()

    def place(self, sample: Sample) -> str | None:
        document = sample.document
        history = as_objects(document.get("history"))
        is_kiros = any(_KIRO_KEYS & part.keys() for part in (document, *history))
        if "sessionId" in document and history and "message" in history[0] and not is_kiros:
            return f"sessions/{sample.file_name(document['sessionId'])}.json"
        return None


def _tokens(usage: Json) -> Tokens:
    details = as_object(usage.get("promptTokensDetails") or usage.get("prompt_tokens_details"))
    return messages.tokens(
        usage.get("promptTokens") or usage.get("prompt_tokens"),
        details.get("cachedTokens")
        or details.get("cached_tokens")
        or details.get("cache_read_tokens"),
        details.get("cacheWriteTokens") or details.get("cache_write_tokens"),
        usage.get("completionTokens") or usage.get("completion_tokens"),
        sent_includes_cache=True,
    )


class _Session:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._log = reading, reading.session(reading.source.native_id)
        self._answered: set[str] = set()
        self._replies: Counter[int] = Counter()

    def read(self) -> None:
        log, session = self._log, self._reading.whole_document(_SESSION, dict)
        log.work_in(wrappers.local_path(as_text(session.get("workspaceDirectory"))))
        log.facts.title = (
            "" if session.get("title") in _PLACEHOLDERS else as_text(session.get("title"))
        )
        log.facts.model = as_text(session.get("chatModelTitle"))
        log.facts.created_at = as_time(self._reading.document(_CREATED)) or 0
        self._reading.each(_SESSION, as_objects(session.get("history")), self._add)
        log.facts.usd = as_amount(as_object(session.get("usage")).get("totalCost"))
        if not self._replies and (total := _tokens(as_object(session.get("usage")))) != Tokens():
            log.usage("session", total, is_total=True)

    def _add(self, item: Json) -> None:
        log, message = self._log, as_object(item.get("message"))
        role = message.get("role")
        body = message.get("content")
        summary = as_text(item.get("conversationSummary"))
        text = content.text_of(body)
        # The CLI's summary is also the text of its message.
        text = "" if text == summary else text
        if role == "user":
            attached = as_objects(item.get("contextItems"))
            files = [Attachment("file", as_text(one.get("name"))) for one in attached]
            self._mark(message.get("id"))
            log.prompt("", text, [*content.attachments(body), *files])
            log.injected("", "\n".join(as_text(one.get("content")) for one in attached))
        elif role == "assistant":
            self._add_reply(item, message, text)
        elif role == "thinking":
            log.thinking("", "" if message.get("redactedThinking") else text)
        elif role == "system":
            log.notice("", text)
        elif role != "tool":
            self._reading.unknown(role)
        elif (call_id := as_text(message.get("toolCallId"))) not in self._answered:
            calls.add_result(log, call_id, text)
        if summary:
            log.compaction("", summary)

    def _add_reply(self, item: Json, message: Json, text: str) -> None:
        log, usage = self._log, as_object(message.get("usage"))
        log.facts.model = as_text(usage.get("model")) or log.facts.model
        log.thinking("", as_text(as_object(item.get("reasoning")).get("text")))
        log.reply("", text)
        listed = as_objects(item.get("toolCallStates")) or as_objects([item.get("toolCallState")])
        states = {
            as_text(one.get("toolCallId") or as_object(one.get("toolCall")).get("id")): one
            for one in listed
        }
        asked = {as_text(call.get("id")): call for call in as_objects(message.get("toolCalls"))}
        for call_id in asked | states:
            state = states.get(call_id, {})
            function = as_object(
                as_object(state.get("toolCall") or asked.get(call_id)).get("function")
            )
            name = as_text(function.get("name")).removeprefix("builtin_")
            self._mark(call_id)
            self._answered.discard(call_id)
            calls.add_call(log, call_id, name, state.get("parsedArgs") or function.get("arguments"))
        for call_id, state in states.items():
            self._add_result(call_id, state)
        if usage:
            # A reply has no id, and its position changes when the CLI compacts.
            reply = fingerprint(message)
            self._replies[reply] += 1
            log.usage(f"{reply}-{self._replies[reply]}", _tokens(usage))

    def _add_result(self, call_id: str, state: Json) -> None:
        output, status = as_objects(state.get("output")), state.get("status")
        if not output or status not in ("done", "errored", "canceled"):
            return
        self._answered.add(call_id)
        text, exit_code = "\n".join(as_text(one.get("content")) for one in output), None
        name, action = self._log.called(call_id)
        if action == Action.SHELL:
            outcome = as_text(output[0].get("status"))
            exit_code = (
                0
                if outcome == "Command completed"
                else calls.exit_code_in(outcome or _TOOL_ERROR.sub("", text))
            )
        stop, is_error = calls.stop_of(status), status != "done"
        calls.add_result(
            self._log,
            call_id,
            text,
            exit_code,
            is_error,
            flags_failure=name == "Bash",
            outcome=stop,
        )

    def _mark(self, own_id: object) -> None:
        """Mark an item, so that a fork's copy of it is recognised.

        A fork does not name its original, but keeps its ids.
        """
        if len(as_text(own_id)) >= _UNIQUE_ID_LENGTH and not _NUMBERED_ID.fullmatch(
            as_text(own_id)
        ):
            self._log.landmark(own_id)


PROVIDER = Continue
