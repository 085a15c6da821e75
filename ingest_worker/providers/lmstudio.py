"""LM Studio: one JSON file for each chat, which keeps every version of each turn."""

import re
from collections.abc import Iterator
from pathlib import Path

from ingest_worker.provider_kit import calls
from ingest_worker.provider_kit.batch import fingerprint
from ingest_worker.provider_kit.json_values import (
    Json,
    as_count,
    as_object,
    as_objects,
    as_text,
    as_time,
    embedded_json,
)
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.provider import Provider
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source
from ingest_worker.providers.formats import content, wrappers
from threadline.model import Attachment, Outcome, Tokens

_FOLDER, _CHAT = "conversations", "chat.json"
_ENDING, _OLD_ENDING = ".conversation.json", ".chat.json"
_OLD_METADATA, _OLD_CONFIG = ".metadata.chat.json", ".config.chat.json"
_FAILED_CALL = ("toolCallFailed", "toolCallDenied", "toolCallGenerationFailed")
_SILENT_STEPS = ("debugInfoBlock", "requestConfirmToolCall", "citationBlock")
_CHANNEL = re.compile(r"(?:<\|start\|>assistant)?<\|channel\|>(\w++)[^\n]{0,200}?<\|message\|>")


class LmStudio(Provider):
    def discover(self, listing: Listing) -> Iterator[Source]:
        for path in listing.walk(listing.root / _FOLDER):
            if path.endswith(_ENDING):
                stem, side_endings, store, rank = path.removesuffix(_ENDING), [], "conversation", 1
            elif path.endswith(_OLD_ENDING) and not path.endswith((_OLD_METADATA, _OLD_CONFIG)):
                stem, side_endings = path.removesuffix(_OLD_ENDING), [_OLD_METADATA, _OLD_CONFIG]
                store, rank = "chat", 0
            else:
                continue
            if chat := listing.file(path, _CHAT):
                others = filter(
                    None, (listing.file(stem + ending, ending[1:]) for ending in side_endings)
                )
                yield Source(listing.relative(path), Path(stem).name, [chat, *others], store, rank)

    def watched(self, root: Path) -> list[Path]:
        return [root / _FOLDER]

    def read(self, reading: Reading) -> None:
        _Chat(reading).read()

    def place(self, sample: Sample) -> str | None:
        first = next(iter(as_objects(sample.document.get("messages"))), {})
        if "versions" in first:
            return f"{_FOLDER}/{sample.file_name(None)}{_ENDING}"
        # The old format is a bare list of messages, which only its name tells from any other.
        return (
            f"{_FOLDER}/{sample.name}"
            if "role" in first and sample.name.endswith(_OLD_ENDING)
            else None
        )


def _model(info: object) -> str:
    named = map(as_object(info).get, ("indexedModelIdentifier", "identifier", "title"))
    return next(filter(None, map(as_text, named)), as_text(info))


def _text(parts: object) -> str:
    """The text of a message.

    The parts are the fragments of a stream, among them the markers of the chat template.
    """
    return "".join(
        content.texts([part for part in content.blocks(parts) if not part.get("isStructural")])
    )


class _Chat:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._log = reading, reading.session(reading.source.native_id)
        self._calls: dict[str, str] = {}
        """The app numbers the calls of each turn anew."""
        self._failures: dict[str, str] = {}
        self._denied: set[str] = set()
        self._turn = ""

    def read(self) -> None:
        log, chat = self._log, self._reading.whole_document(_CHAT, dict)
        about = as_object(self._reading.document(_OLD_METADATA[1:])) | chat
        log.facts.title = "" if about.get("name") == "Untitled" else as_text(about.get("name"))
        log.facts.model = _model(about.get("lastUsedModel"))
        log.at = as_time(about.get("createdAt")) or as_time(self._reading.source.native_id)
        log.facts.created_at = log.at or 0
        log.facts.updated_at = max(
            as_time(about.get(f"{role}LastMessagedAt")) or 0 for role in ("user", "assistant")
        )
        fields = as_objects(as_object(chat.get("perChatPredictionConfig")).get("fields"))
        own = next(
            (one.get("value") for one in fields if one.get("key") == "llm.prediction.systemPrompt"),
            None,
        )
        log.injected("system", as_text(own or chat.get("systemPrompt")))
        self._reading.each(_CHAT, as_objects(chat.get("messages")), self._add_turn)

    def _add_turn(self, turn: Json) -> None:
        versions = as_objects(turn.get("versions")) if "versions" in turn else [turn]
        selected = turn.get("currentlySelected")
        selected = selected if selected in range(len(versions)) else len(versions) - 1
        for number in sorted(range(len(versions)), key=lambda number: number == selected):
            self._log.abandoned = number != selected
            self._add_version(versions[number])

    def _add_version(self, version: Json) -> None:
        log, role, body = self._log, version.get("role"), version.get("content")
        if role == "user":
            files = [
                Attachment(
                    as_text(one.get("fileType")),
                    as_text(one.get("fileIdentifier")),
                    as_count(one.get("sizeBytes")),
                )
                for one in content.blocks(body)
                if one.get("type") == "file"
            ]
            log.prompt("", _text(body), files)
        elif role == "system":
            log.injected("", _text(body))
        elif steps := as_objects(version.get("steps")):
            self._add_steps(steps)
        else:
            self._say("", _text(body))

    def _add_steps(self, steps: list[Json]) -> None:
        log, self._turn, self._failures = self._log, as_text(steps[0].get("stepIdentifier")), {}
        self._denied = set()
        for step in steps:
            status = as_object(as_object(step.get("statusState")).get("status"))
            if step.get("type") == "toolStatus" and status.get("type") in _FAILED_CALL:
                self._failures[str(step.get("callId"))] = calls.output_text(
                    status.get("error") or status["type"]
                )
            if status.get("type") == "toolCallDenied":
                self._denied.add(str(step.get("callId")))
        for step in steps:
            kind = step.get("type")
            key = as_text(step.get("stepIdentifier"))
            state = as_object(step.get("statusState"))
            log.at = as_time(key.partition("-")[0]) or log.at
            if kind == "contentBlock":
                self._add_block(key, step)
            elif kind == "status":
                log.notice(
                    key,
                    as_text(state.get("text"))
                    if state.get("status") in ("canceled", "error")
                    else "",
                )
            elif kind not in ("toolStatus", *_SILENT_STEPS):
                self._reading.unknown(kind)
        for number, reason in self._failures.items():
            if number in self._calls:
                stop = Outcome.REFUSED if number in self._denied else None
                log.result(self._calls.pop(number), reason, is_error=True, outcome=stop)

    def _add_block(self, key: str, block: Json) -> None:
        log = self._log
        parts = as_objects(block.get("content"))
        generation = as_object(block.get("genInfo"))
        log.facts.model = _model(generation) or log.facts.model
        style = as_object(block.get("style")).get("type")
        if style == "thinking":
            log.thinking(key, _text(parts).strip())
        elif style != "customLabel":
            self._say(key, _text(parts))
        for part in parts:
            number = str(part.get("callId"))
            if part.get("type") == "toolCallRequest":
                call_id = f"{key}:{number}"
                self._calls[number] = calls.add_call(
                    log, call_id, part.get("name"), part.get("parameters")
                )
            elif part.get("type") == "toolCallResult":
                # An MCP tool's result is a list of blocks, written out as a string.
                blocks = as_objects(embedded_json(part.get("content")))
                is_blocks = blocks and all(one.get("type") in ("text", "image") for one in blocks)
                text = calls.output_text(blocks if is_blocks else part.get("content"))
                stop = Outcome.REFUSED if number in self._denied else None
                calls.add_result(
                    log,
                    self._calls.pop(number, number),
                    text,
                    is_error=number in self._failures,
                    outcome=stop,
                )
        if stats := as_object(generation.get("stats")):
            # The thinking and the answer may both carry the figures of their one generation.
            tokens = Tokens(
                as_count(stats.get("promptTokensCount")),
                output=as_count(stats.get("predictedTokensCount")),
            )
            log.usage(f"{self._turn}:{fingerprint(sorted(stats.items()))}", tokens)

    def _say(self, key: str, text: str) -> None:
        """Add a reply. Some models leave their reasoning in the text."""
        thought, text = (
            wrappers.inside(text, "think") if text.lstrip().startswith("<think>") else ("", text)
        )
        self._log.thinking(key, thought)
        pieces = (
            ["final", *_CHANNEL.split(text)] if _CHANNEL.match(text.lstrip()) else ["final", text]
        )
        for channel, said in zip(pieces[::2], pieces[1::2], strict=True):
            add = self._log.thinking if channel == "analysis" else self._log.reply
            add(key, said.strip().removesuffix("<|end|>").removesuffix("<|return|>"))


PROVIDER = LmStudio
