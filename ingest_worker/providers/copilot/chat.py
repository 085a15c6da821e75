"""Reads a VS Code chat: a document of requests, or the log of patches that builds it."""

from collections.abc import Iterator
from typing import Any

from ingest_worker.provider_kit.json_values import (
    BadRecord,
    Json,
    as_integer,
    as_list,
    as_object,
    as_objects,
    as_text,
    as_time,
)
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.providers.copilot.chat_tools import Tools, path_of, plain_text
from ingest_worker.providers.formats import messages
from ingest_worker.providers.formats.wrappers import local_path
from threadline.model import Attachment
from threadline.text import one_line

DOCUMENT, LOG = "chat.json", "chat.jsonl"
_SET_ALL, _SET, _PUSH, _DELETE = range(4)


def read(reading: Reading) -> None:
    log = reading.session(reading.source.native_id)
    name = LOG if LOG in reading.names() else DOCUMENT
    replay = _Replay()
    if name == LOG:
        reading.each(LOG, reading.all_records(LOG), replay.apply)
    else:
        replay.apply({"kind": _SET_ALL, "v": reading.whole_document(DOCUMENT, dict)})
    document = replay.document
    if not log.facts.cwd:
        log.work_in(local_path(as_text(document.get("workingDirectory"))))
    log.facts.title = as_text(document.get("customTitle") or document.get("computedTitle"))
    log.facts.created_at = as_time(document.get("creationDate")) or 0
    live = replay.live()

    def add(key: str) -> None:
        log.abandoned = key not in live
        _add_request(log, key, replay.requests[key])
        _add_response(log, key, replay.requests[key])

    reading.each(name, replay.requests, add)


class _Replay:
    def __init__(self) -> None:
        self.document: Json = {}
        self.requests: dict[str, Json] = {}
        """Every request that the chat has held, also those that were undone."""

    def live(self) -> dict[str, Json]:
        listed = enumerate(as_objects(self.document.get("requests")))
        return {
            as_text(request.get("requestId")) or f"request-{at}": request for at, request in listed
        }

    def apply(self, patch: Json) -> None:
        kind, path = patch.get("kind"), as_list(patch.get("k"))
        if kind == _SET_ALL:
            self.document = as_object(patch.get("v"))
        elif kind in (_SET, _PUSH, _DELETE) and path:
            try:
                self._change(patch, path)
            except (LookupError, TypeError, AttributeError):
                raise BadRecord("it changes something that the chat does not have") from None
        else:
            raise BadRecord("it is not a known kind of patch")
        if len(path) <= 2 and path[:1] in ([], ["requests"]):
            self.requests |= self.live()

    def _change(self, patch: Json, path: list[Any]) -> None:
        holder: Any = self.document
        for step in path[:-1]:
            holder = holder[step]
        last = path[-1]
        if patch["kind"] == _PUSH:
            items = as_list(holder.get(last) if isinstance(holder, dict) else holder[last])
            holder[last] = items[: as_integer(patch.get("i"))] + as_list(patch.get("v"))
        elif isinstance(holder, list) and last == len(holder):
            holder.append(patch.get("v"))
        else:
            holder[last] = patch.get("v") if patch["kind"] == _SET else None


def _add_request(log: SessionLog, key: str, request: Json) -> None:
    message = request.get("message")
    text, files = as_text(as_object(message).get("text") or message), list(_attachments(request))
    log.at = as_time(request.get("timestamp"))
    if request.get("isSystemInitiated"):
        log.injected(key, text, files)
    else:
        if log.at:
            log.landmark(log.at, text)
        log.prompt(key, text, files)


def _attachments(request: Json) -> Iterator[Attachment]:
    for variable in as_objects(as_object(request.get("variableData")).get("variables")):
        if variable.get("kind") in ("file", "directory", "image"):
            name = path_of(variable.get("value")) or as_text(variable.get("name"))
            yield Attachment(
                one_line(as_text(variable.get("mimeType")) or variable["kind"]), one_line(name)
            )


def _add_response(log: SessionLog, key: str, request: Json) -> None:
    result, items = as_object(request.get("result")), as_objects(request.get("response"))
    metadata, reply = as_object(result.get("metadata")), f"{key}:reply"
    model = as_text(metadata.get("resolvedModel") or request.get("modelId")).removeprefix(
        "copilot/"
    )
    log.facts.model = model or log.facts.model
    log.at = as_time(request.get("responseTimestamp")) or log.at
    tools, pieces = Tools(log, key, items, metadata), list[str]()

    def end_passage() -> None:
        # An edit is shown between code fences, which are empty without it.
        if (text := "".join(pieces).strip()).strip("`\n"):
            log.reply(reply, text)
        pieces.clear()

    tools.add_unshown()
    for item in items:
        kind = item.get("kind")
        if kind in (None, "markdownContent", "markdownVuln"):
            pieces.append(plain_text(item.get("content") or item.get("value")))
        elif kind == "inlineReference":
            reference = item.get("inlineReference")
            pieces.append(
                as_text(item.get("name") or as_object(reference).get("name")) or path_of(reference)
            )
        elif kind == "thinking":
            if thought := plain_text(item.get("value")):
                end_passage()
                log.thinking(key, thought)
        elif kind in ("toolInvocationSerialized", "textEditGroup"):
            end_passage()
            tools.add(item)
    end_passage()
    log.notice(key, as_text(as_object(result.get("errorDetails")).get("message")))
    summary = metadata.get("summary")
    if text := as_text(as_object(summary).get("text") or summary):
        log.compaction(f"{key}:summary", text)
    sent = request.get("promptTokens") or metadata.get("promptTokens")
    output = request.get("completionTokens") or metadata.get("outputTokens")
    if sent or output:
        log.usage(key, messages.tokens(sent, 0, 0, output))
