"""Reads one of the editor's chats: a "composer", made of "bubbles"."""

import math
from collections.abc import Iterator
from functools import partial
from hashlib import sha256
from itertools import accumulate
from typing import Any

from ingest_worker.provider_kit import calls, tools
from ingest_worker.provider_kit.json_values import (
    Json,
    as_count,
    as_integer,
    as_list,
    as_object,
    as_objects,
    as_text,
    as_time,
    embedded_json,
)
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.providers.cursor import editor
from ingest_worker.providers.cursor.stores import real_name, with_undone
from ingest_worker.providers.formats import cells, wrappers
from threadline.model import Action, Attachment, Edit, Outcome, Relation, Tokens

_PERSON, _MODEL = (1, "user"), (2, "ai")
_NO_FILE = sha256().hexdigest()
_FINISHED = ("completed", "error", "cancelled")
# The editor's own notes on a call, which the model did not write.
_INTERNAL_PARAMETERS = ("parsingResult", "requestedSandboxPolicy")


def read(reading: Reading) -> None:
    chat = reading.source.native_id
    tables = reading.rows(editor.ROWS, partial(editor.fetch, chat))
    values = {
        row["key"]: cells.as_bytes(row["value"]) for row in tables[editor.VALUES] if row["value"]
    }
    composer = _objects(reading, values, f"composerData:{chat}").get("", {})
    is_subagent = any(header.get("isSubagent") for header in tables[editor.HEADERS])
    headers = as_objects(composer.get("fullConversationHeadersOnly"))
    for key in sorted(key for key in values if key.startswith("composerConvHeaders:")):
        headers += as_objects(embedded_json(values[key].decode(errors="replace")))
    bubbles = _objects(reading, values, f"bubbleId:{chat}:")
    conversation = _Conversation(reading, composer, values, is_subagent)
    reading.each(editor.ROWS, _in_order(composer, headers, bubbles), conversation.add)
    conversation.finish()


def read_tab(reading: Reading) -> None:
    """The oldest kind of chat, kept whole in its workspace's database."""
    tab = reading.whole_document(editor.TAB, dict)
    composer = {
        "name": tab.get("chatTitle"),
        "createdAt": tab.get("lastSendTime"),
        "conversation": tab.get("bubbles"),
    }
    conversation = _Conversation(
        reading, composer | {"lastUpdatedAt": tab.get("lastSendTime")}, {}, False
    )
    reading.each(editor.TAB, _in_order(composer, [], {}), conversation.add)


def _objects(reading: Reading, values: dict[str, bytes], prefix: str) -> dict[str, Json]:
    """The values under a prefix, by the rest of their keys."""
    found = {}

    def load(key: str) -> None:
        found[key.removeprefix(prefix)] = cells.json_object(values[key])

    for key in values:
        if key.startswith(prefix):
            reading.attempt(editor.ROWS, key, partial(load, key))
    return found


def _in_order(
    composer: Json, headers: list[Json], bubbles: dict[str, Json]
) -> Iterator[tuple[str, Json, bool]]:
    """Each bubble with its id, and whether it was undone."""
    inline = as_objects(composer.get("conversation"))
    if inline and not (headers and bubbles):
        yield from (
            (as_text(bubble.get("bubbleId") or bubble.get("id")), bubble, False)
            for bubble in inline
        )
        return
    keys = {
        own: key
        for key, bubble in bubbles.items()
        if isinstance(own := bubble.get("bubbleId"), str)
    }
    keys |= {key: key for key in bubbles}
    live = {
        keys[name]: header
        for header in headers
        if (name := as_text(header.get("bubbleId"))) in keys
    }
    # A live bubble without a time has that of the one before it. Another without one goes last.
    times = dict(
        zip(live, accumulate((_time(bubbles[key]) or 0.0 for key in live), max), strict=True)
    )
    times |= {key: _time(bubble) or math.inf for key, bubble in bubbles.items() if key not in live}
    for key, is_undone in with_undone(list(live), sorted(times, key=times.__getitem__)):
        yield key, live.get(key, {}) | bubbles[key], is_undone


def _time(bubble: Json) -> int | None:
    return as_time(bubble.get("createdAt")) or as_time(
        as_object(bubble.get("timingInfo")).get("clientStartTime")
    )


class _Conversation:
    def __init__(
        self, reading: Reading, composer: Json, values: dict[str, bytes], is_subagent: bool
    ) -> None:
        self._reading, self._values = reading, values
        self._log = log = reading.session(reading.source.native_id)
        self._summaries: set[str] = set()
        self._latest_summary = as_object(composer.get("latestConversationSummary"))
        self._tool_data: Json = {}
        for capability in as_objects(composer.get("capabilities")):
            self._tool_data |= as_object(
                embedded_json(as_object(capability.get("data")).get("bubbleDataMap"))
            )

        facts, repository = log.facts, next(iter(as_objects(composer.get("trackedGitRepos"))), {})
        listed = as_object(reading.document(editor.PROJECT)).get("cwd")
        log.work_in(
            editor.workspace_path(composer) or as_text(listed or repository.get("repoPath"))
        )
        if branches := as_objects(repository.get("branches")):
            latest = max(branches, key=lambda branch: as_time(branch.get("lastInteractionAt")) or 0)
            facts.branch = as_text(latest.get("branchName"))
        facts.title = real_name(composer.get("name"))
        facts.model = real_name(as_object(composer.get("modelConfig")).get("modelName"))
        log.at = as_time(composer.get("createdAt"))
        facts.created_at = log.at or 0
        facts.updated_at = as_time(composer.get("lastUpdatedAt")) or 0
        delegation = as_object(composer.get("subagentInfo"))
        facts.parent = as_text(delegation.get("parentComposerId"))
        facts.agent_type = as_text(delegation.get("subagentTypeName"))
        facts.parent_call_id = as_text(delegation.get("toolCallId"))
        facts.relation = Relation.SUBAGENT if facts.parent or is_subagent else None
        self._children = [
            *as_list(composer.get("subagentComposerIds")),
            *as_list(composer.get("subComposerIds")),
        ]

    def add(self, item: tuple[str, Json, bool]) -> None:
        log = self._log
        key, bubble, log.abandoned = item
        log.at = _time(bubble) or log.at
        model = as_object(bubble.get("modelInfo")).get("modelName") or bubble.get("modelType")
        log.facts.model = real_name(model) or log.facts.model
        text = as_text(bubble.get("text") or bubble.get("rawText"))
        if bubble.get("type") in _PERSON:
            log.prompt(key, text, _attachments(bubble))
        elif bubble.get("type") in _MODEL:
            thoughts = as_objects([bubble.get("thinking")]) or as_objects(
                bubble.get("allThinkingBlocks")
            )
            log.thinking(
                key, "\n".join(as_text(one.get("text") or one.get("thinking")) for one in thoughts)
            )
            log.reply(key, text)
            self._use_tool(key, as_object(bubble.get("toolFormerData") or self._tool_data.get(key)))
            log.notice(key, as_text(as_object(bubble.get("errorDetails")).get("message")))
        else:
            self._reading.unknown(f"bubble {bubble.get('type')}")
        spent = as_object(bubble.get("tokenCount"))
        tokens = Tokens(
            as_count(spent.get("inputTokens")), output=as_count(spent.get("outputTokens"))
        )
        if tokens != Tokens():
            log.usage(key, tokens)
        self._summarize(bubble.get("conversationSummary"))
        if key == self._latest_summary.get("lastBubbleId"):
            self._summarize(self._latest_summary)

    def finish(self) -> None:
        self._log.abandoned = False
        self._summarize(self._latest_summary)
        for child in filter(None, map(as_text, self._children)):
            self._log.delegated(child, "")

    def _summarize(self, summary: Any) -> None:
        summary = embedded_json(summary)
        while isinstance(summary, dict):
            summary = summary.get("summary")
        if as_text(summary) and summary not in self._summaries:
            self._summaries.add(summary)
            self._log.compaction("", summary)

    def _use_tool(self, key: str, tool: Json) -> None:
        if not (tool.get("name") or tool.get("params") or tool.get("rawArgs")):
            return
        log, parameters = self._log, as_object(embedded_json(tool.get("params")))
        path = as_text(parameters.get("relativeWorkspacePath"))
        own = {
            name: value for name, value in parameters.items() if name not in _INTERNAL_PARAMETERS
        }
        written = embedded_json(tool.get("rawArgs"))
        is_whole = isinstance(written, dict) or tools.PATCH_OPENING in as_text(written)
        arguments = (is_whole and written) or own or written or tool.get("params")
        if path and isinstance(arguments, dict) and path not in arguments.values():
            arguments = arguments | {"relativeWorkspacePath": path}
        call_id = calls.add_call(log, tool.get("toolCallId") or key, tool.get("name"), arguments)
        result = embedded_json(tool.get("result"))
        if not result and tool.get("status") not in _FINISHED:
            return
        details, outcome = as_object(result), as_object(tool.get("additionalData")).get("status")
        is_error = tool.get("status") in ("error", "cancelled") or outcome in (
            "error",
            "rejected",
            "cancelled",
        )
        is_error = is_error or details.get("rejected") is True
        action, exit_code, edits = log.called(call_id)[1], None, []
        if action == Action.SHELL:
            # A zero is left out of the result.
            exit_code = as_integer(details.get("exitCode", 0 if outcome == "success" else None))
            result = details.get("output", details.get("error")) if details else result
        elif action == Action.READ:
            result = details.get("contents", result)
        elif action == Action.EDIT and not is_error:
            path = path or next((edit.path for edit in calls.asked_edits("", arguments)), "")
            edits = self._edits(path, details) if path else []
            result = edits[0].diff if edits else result
        text = calls.output_text(result) or calls.output_text(embedded_json(tool.get("error")))
        is_rejected = details.get("rejected") is True
        stop = (
            Outcome.REFUSED
            if is_rejected
            else calls.stop_of(outcome) or calls.stop_of(tool.get("status"))
        )
        calls.add_result(log, call_id, text, exit_code, is_error, edits, outcome=stop)

    def _edits(self, path: str, result: Json) -> list[Edit]:
        if chunks := as_objects(as_object(result.get("diff")).get("chunks")):
            return [Edit(path, "update", "\n".join(f"@@\n{_hunk(chunk)}" for chunk in chunks))]
        before, after = (
            as_text(result.get(name)).removeprefix(editor.CONTENT)
            for name in ("beforeContentId", "afterContentId")
        )
        old, new = (
            self._values.get(editor.CONTENT + digest, b"").decode(errors="replace")
            for digest in (before, after)
        )
        if before == _NO_FILE:
            return [Edit(path, "add", tools.whole_file_diff(new))]
        is_known = old and (new or after == _NO_FILE)
        return [Edit(path, "update", tools.replacement_diff(old, new))] if is_known else []


def _hunk(chunk: Json) -> str:
    return as_text(chunk.get("diffString")).strip("\n")


def _attachments(bubble: Json) -> list[Attachment]:
    chosen = as_objects(as_object(bubble.get("context")).get("fileSelections"))
    addresses = [as_object(selection.get("uri")) for selection in chosen]
    paths = [
        as_text(address.get("fsPath") or address.get("path") or address.get("external"))
        for address in addresses
    ]
    images = [Attachment("image") for _ in as_objects(bubble.get("images"))]
    return [*images, *(Attachment("file", wrappers.local_path(path)) for path in paths if path)]
