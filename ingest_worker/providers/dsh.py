"""DeepSeek Harness: an event log per session, in many zstd frames.

An upgrade writes a new log beside the old one.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from ingest_worker.provider_kit import calls, tools
from ingest_worker.provider_kit.json_values import (
    Json,
    as_integer,
    as_object,
    as_objects,
    as_text,
    as_time,
    required_object,
)
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.provider import Provider
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source
from ingest_worker.providers.formats import content, messages
from threadline.model import Action, Edit, Relation
from threadline.text import well_formed

_LOG = "session.jsonl"
_LOG_NAME = re.compile(r"session(?:\.v(\d{1,6}))?\.jsonl(\.zstd)?")
_NEWEST_FORMAT = 4
_ESCAPED_UNITS = re.compile(r"(?:~[0-9A-Fa-f]{4})+")
_EXIT_CODE = re.compile(r"\[exit code: (-?\d{1,10})\]\s*\Z")
_NO_EXIT = re.compile(
    r"\Astarted background|^\[(?:timed out|killed by|still running)", re.MULTILINE
)
_BOOKKEEPING = (
    *(
        "agent/",
        "agent-preset/",
        "approval/",
        "assistant/",
        "command/",
        "compaction/",
        "goal/",
        "hook/",
        "job/",
    ),
    *(
        "llm/",
        "permission/",
        "plan/",
        "request/",
        "sandbox/",
        "session/",
        "session-log-",
        "step/",
        "subagent/",
    ),
    *("system/", "todo/", "turn/", "tool/code-dispatch-", "tool/ptc-dispatch-"),
    *("text-chunks", "reasoning-chunks", "tool-call-chunks"),
)


class Dsh(Provider):
    def discover(self, listing: Listing) -> Iterator[Source]:
        for project in listing.folders(listing.root / "sessions"):
            for folder in listing.folders(project.path):
                for entry in listing.entries(folder.path):
                    named = _LOG_NAME.fullmatch(entry.name)
                    if not (
                        named
                        and (file := listing.file(entry.path, _LOG, compressed=bool(named[2])))
                    ):
                        continue
                    number = int(named[1] or 0)
                    if number > _NEWEST_FORMAT:
                        listing.note(
                            entry.path,
                            f"format {number} is newer than this threadline; parts may be missed",
                        )
                    yield Source(
                        listing.relative(entry.path),
                        _unescaped(folder.name),
                        [file],
                        f"v{number}",
                        number,
                    )

    def watched(self, root: Path) -> list[Path]:
        return [root / "sessions"]

    def read(self, reading: Reading) -> None:
        reading.records(_LOG, _Events(reading).add)

    def place(self, sample: Sample) -> str | None:
        header = sample.first
        number = as_integer(header.get("version"))
        if header.get("type") != "session" or "createdAt" not in header or number is None:
            return None
        name = f"session.v{number}.jsonl" if number > 0 else "session.jsonl"
        if sample.compressed:
            name += ".zstd"
        return f"sessions/_no-cwd/{sample.file_name(header.get('id'))}/{name}"


def _unescaped(name: str) -> str:
    def characters(units: re.Match[str]) -> str:
        return bytes.fromhex(units[0].replace("~", "")).decode("utf-16-be", "replace")

    return well_formed(_ESCAPED_UNITS.sub(characters, name))


class _State(Struct):
    seed_length: int = 0
    in_seed: bool = False
    saw_seed_end: bool = False


class _Events:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._log = reading.session(reading.source.native_id)
        self._state = reading.state(_State)

    def add(self, record: Json) -> None:
        log, kind, data = self._log, as_text(record.get("type")), as_object(record.get("data"))
        log.at = as_time(record.get("time"))
        log.inherited = self._is_seed(record)
        if as_object(record.get("surfaceOp")).get("op") == "replace":
            return  # A shorter stand-in for events that the log still holds.
        match kind:
            case "session":
                self._header(record)
            case "user/message":
                self._user(required_object(record, "data"))
            case "assistant/message":
                self._assistant(data)
            case "tool/call":
                if not log.called(as_text(data.get("callId")))[0]:
                    calls.add_call(log, data.get("callId"), data.get("name"), data.get("arguments"))
            case "tool/result":
                message = required_object(data, "message")
                first = next(iter(as_objects(message.get("content"))), {})
                outcome = first if first.get("type") == "tool-result" else message
                call_id = as_object(message.get("source")).get("callId") or outcome.get(
                    "toolCallId"
                )
                self._result(as_text(call_id), outcome, as_object(data.get("meta")))
            case "tool/code-dispatch" | "tool/ptc-dispatch":
                call_id = calls.add_call(
                    log, data.get("subCallId"), data.get("name"), data.get("arguments")
                )
                self._result(call_id, data, {})
            case "job/settled":  # For a background command this comes after the result.
                code = calls.exit_code_in(as_text(data.get("detail")))
                if code is not None:
                    log.amend_result(
                        as_text(as_object(data.get("toolCall")).get("callId")), exit_code=code
                    )
            case "compaction/summary":
                key = as_text(data.get("compactionId"))
                log.compaction(key, content.text_of(data.get("summary")))
                self._usage(key or str(log.at), data)
            case "session/title" if not log.inherited:
                self._title(as_text(data.get("title")), as_object(data.get("source")).get("kind"))
            case "subagent/descriptor" if not log.inherited:
                log.facts.title = as_text(data.get("label"))
            case "command/run":
                log.injected(
                    "", f"/{as_text(data.get('name'))} {as_text(data.get('args')).strip()}".strip()
                )
            case "working-directory/change":
                log.work_in(as_text(data.get("cwd")))
            case "request/header":
                model = as_object(as_object(data.get("header")).get("config")).get("model")
                log.facts.model = as_text(model) or log.facts.model
            case "turn/end":
                log.notice(
                    "",
                    as_text(as_object(as_object(data.get("reason")).get("error")).get("message")),
                )
            case _ if not kind.startswith(_BOOKKEEPING):
                self._reading.unknown(kind)

    def _is_seed(self, record: Json) -> bool:
        """Whether a record was copied from the parent.

        A seed may hold the end marks of its own ancestors' seeds.
        """
        state, log = self._state, self._log
        if state.in_seed:
            if record.get("type") == "session/end-seed" and as_object(record.get("data")).get(
                "inherited"
            ):
                state.saw_seed_end = True
            state.in_seed = not (state.saw_seed_end and (log.at or 0) >= log.facts.created_at)
        seq = as_integer(record.get("seq"))
        return state.in_seed or (seq is not None and seq < state.seed_length)

    def _header(self, header: Json) -> None:
        facts, state, parent = self._log.facts, self._state, as_text(header.get("parentSession"))
        self._log.work_in(as_text(header.get("cwd")))
        facts.created_at = as_time(header.get("createdAt")) or 0
        state.seed_length = as_integer(header.get("seedLength")) or 0
        state.in_seed = bool(header.get("isSeeded"))
        if header.get("origin") == "subagent":
            facts.parent, facts.relation = parent, Relation.SUBAGENT
            facts.agent_type = as_text(header.get("agentPreset"))
        if state.seed_length or state.in_seed or not facts.parent:
            facts.copied_from = parent

    def _title(self, title: str, author: object) -> None:
        if author == "user":
            self._log.facts.name = title
        elif author != "fallback":  # That one is the first five words of the prompt.
            self._log.facts.title = title

    def _user(self, message: Json) -> None:
        add = (
            self._log.prompt
            if as_object(message.get("source")).get("kind") == "user"
            else self._log.injected
        )
        body = message.get("content")
        add(as_text(message.get("id")), content.text_of(body), content.attachments(body))

    def _assistant(self, data: Json) -> None:
        log, message = self._log, required_object(data, "message")
        key = as_text(message.get("id"))
        log.facts.model = as_text(as_object(message.get("source")).get("model")) or log.facts.model
        for kind in messages.add_reply(log, key, message.get("content")):
            self._reading.unknown(f"block {kind}")
        self._usage(key or str(log.at), data)

    def _usage(self, key: str, data: Json) -> None:
        if usage := as_object(data.get("usage")):
            names = ("inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens")
            self._log.usage(key, messages.tokens_in(usage, names))

    def _result(self, call_id: str, outcome: Json, meta: Json) -> None:
        body, is_error, code = outcome.get("content"), bool(outcome.get("isError")), None
        text = content.text_of(body)
        if self._log.called(call_id)[1] == Action.SHELL:
            if marked := _EXIT_CODE.search(text[-100:]):
                code = int(marked[1])
            elif not is_error and not _NO_EXIT.search(text):
                code = 0
        edits = [_edit(diff) for diff in as_objects(meta.get("diffs")) if as_text(diff.get("path"))]
        self._log.result(call_id, text, code, is_error, edits, content.attachments(body))


def _edit(diff: Json) -> Edit:
    old, new = diff.get("oldText"), as_text(diff.get("newText"))
    if old is None:
        return Edit(diff["path"], "add", tools.whole_file_diff(new))
    return Edit(diff["path"], "update", tools.replacement_diff(as_text(old), new))


PROVIDER = Dsh
