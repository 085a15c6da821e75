"""The session entries of pi, which OpenClaw also writes: a header, then a tree."""

import re

from msgspec import Struct, field

from ingest_worker.provider_kit import calls
from ingest_worker.provider_kit.json_values import (
    Json,
    as_amount,
    as_integer,
    as_object,
    as_text,
    as_time,
    required_object,
)
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.providers.formats import content, messages
from ingest_worker.providers.formats.turns import TurnTree
from threadline.model import Action, Outcome

DATED_NAME = re.compile(r"\d{4}-\d\d-\d\dT[\d-]+Z_(.+)\.jsonl")
_SKILL = re.compile(r'<skill name="([^"]*)"[^>]*>.*?\n</skill>\s*', re.DOTALL)
_BOOKKEEPING = ("thinking_level_change", "custom", "label", "leaf")


def id_in(path: str) -> str:
    """The session id in a transcript's name. A bare id is kept."""
    name = re.split(r"[/\\]", path)[-1]
    stem = dated[1] if (dated := DATED_NAME.match(name)) else name.partition(".jsonl")[0]
    return stem.partition("-topic-")[0]


def is_header(record: Json) -> bool:
    return record.get("type") == "session" and record.keys() >= {"id", "timestamp"}


def is_openclaws(sample: Sample) -> bool:
    """Whether a transcript is OpenClaw's and not pi's.

    The two formats differ only in what OpenClaw adds.
    """
    homes = r"[/\\]\.(?:openclaw|clawdbot|moltbot)[/\\]"
    return (
        (as_integer(sample.first.get("version")) or 0) > 3
        or bool(re.search(homes, f"{sample.path} {sample.first.get('cwd')}"))
        or any(
            as_text(record.get("customType")).startswith(("openclaw", "model-snapshot"))
            or "__openclaw" in as_object(record.get("message"))
            for record in sample.records
        )
    )


class _State(Struct):
    tree: TurnTree = field(default_factory=TurnTree)
    """A branch can start at any entry, so each is a turn."""
    turn_of: dict[str, int] = field(default_factory=dict)
    cursor: str = ""
    """An entry off the visible path. Its next child goes on from the visible tip."""
    prompt: str = ""
    """The key of the prompt that is being answered."""


class Entries:
    flags_failure = True

    def __init__(self, reading: Reading) -> None:
        self.reading, self.log = reading, reading.session(reading.source.native_id)
        self.state = reading.state(_State)

    def add(self, entry: Json) -> None:
        log, kind, message = self.log, entry.get("type"), as_object(entry.get("message"))
        if kind == "session":
            self._header(entry)
            return
        if as_text(entry.get("id")) in self.state.turn_of:
            return  # An archive and the rows that outlived it may overlap.
        log.at = as_time(entry.get("timestamp") or message.get("timestamp"))
        log.inherited = bool(log.facts.copied_from and log.at and log.at < log.facts.created_at)
        self._link(entry)
        # Loading a version 1 file gives its entries ids, but leaves their times.
        key = f"{log.at}:{message.get('role') or kind}" if log.at else as_text(entry.get("id"))
        match kind:
            case "message":
                self._message(key, required_object(entry, "message"))
            case "compaction":
                log.compaction(
                    key,
                    as_text(entry.get("summary")),
                    tokens_before=as_integer(entry.get("tokensBefore")),
                )
            case "branch_summary":
                log.injected(key, as_text(entry.get("summary")))
            case "custom_message":
                log.injected(key, content.text_of(entry.get("content")))
            case "model_change":
                log.facts.model = as_text(entry.get("modelId")) or log.facts.model
            case "session_info":
                log.facts.name = as_text(entry.get("name"))
            case "reset":
                log.notice(
                    key,
                    f"The context was reset ({as_text(entry.get('reason')) or 'no reason given'}).",
                )
            case _ if kind not in _BOOKKEEPING:
                self.reading.unknown(kind)

    def user(self, key: str, message: Json) -> None:
        body = message.get("content")
        text = content.text_of(body)
        if skill := _SKILL.match(text):
            self.log.injected(key, skill[0].strip())
            text = text[skill.end() :] or f"/skill:{skill[1]}"
        self.log.prompt(key, text, content.attachments(body))

    def assistant(self, key: str, message: Json) -> None:
        log = self.log
        log.facts.model = as_text(message.get("model")) or log.facts.model
        for kind in messages.add_reply(log, key, message.get("content")):
            self.reading.unknown(f"block {kind}")
        log.notice(key, as_text(message.get("errorMessage")))
        if usage := as_object(message.get("usage")):
            sent, read, written, output = map(
                usage.get, ("input", "cacheRead", "cacheWrite", "output")
            )
            usd = as_amount(as_object(usage.get("cost")).get("total"))
            log.usage(f"{key}:{sent}:{output}", messages.tokens(sent, read, written, output), usd)

    def _header(self, header: Json) -> None:
        facts = self.log.facts
        self.log.work_in(as_text(header.get("cwd")))
        facts.created_at = facts.created_at or as_time(header.get("timestamp")) or 0
        facts.model = facts.model or as_text(header.get("modelId"))
        facts.copied_from = id_in(
            as_text(header.get("parentSession") or header.get("branchedFrom"))
        )

    def _link(self, entry: Json) -> None:
        """Put the entry in the tree. One whose parent is not known follows the entry before it."""
        log, state, tree = self.log, self.state, self.state.tree
        name, is_leaf = as_text(entry.get("id")), entry.get("type") == "leaf"
        log.turn, log.abandoned = tree.live, False
        if not name:
            return
        after = entry.get("targetId" if is_leaf else "parentId", "")
        parent = 0 if after is None else state.turn_of.get(as_text(after), tree.live)
        if is_leaf:
            tree.make_live(log, parent)
            state.cursor = as_text(entry.get("appendParentId"))
        elif entry.get("appendMode") == "side":
            tree.open_aside(log, parent)
            state.cursor = name
        else:
            log.turn = tree.live if after == state.cursor else parent
            tree.open(log)
            state.cursor = ""
        state.turn_of[name] = log.turn

    def _message(self, key: str, message: Json) -> None:
        log, body = self.log, message.get("content")
        match role := message.get("role"):
            case "user":
                self.user(key, message)
            case "assistant":
                self.assistant(key, message)
            case "toolResult":
                calls.add_result(
                    log,
                    message.get("toolCallId"),
                    content.text_of(body),
                    as_integer(as_object(message.get("details")).get("exitCode")),
                    bool(message.get("isError")),
                    attachments=content.attachments(body),
                    flags_failure=self.flags_failure,
                )
            case "bashExecution":
                command, call_id = as_text(message.get("command")), f"typed-{log.at}"
                log.prompt(key, f"!{command}")
                log.call(call_id, "bash", Action.SHELL, {"command": command}, command)
                stop = Outcome.INTERRUPTED if message.get("cancelled") is True else None
                log.result(
                    call_id,
                    as_text(message.get("output")),
                    as_integer(message.get("exitCode")),
                    outcome=stop,
                )
            case "custom" | "hookMessage" | "branchSummary":
                # Version 2's `hookMessage` is renamed when the file is loaded, so the role is no
                # part of the key.
                log.injected("", content.text_of(body or message.get("summary")))
            case "compactionSummary":
                log.compaction(key, as_text(message.get("summary")))
            case _ if role != "system":
                self.reading.unknown(f"role {role}")
