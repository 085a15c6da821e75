"""Kimi Code: an append-only record of each agent in a session."""

import re

from ingest_worker.provider_kit import calls
from ingest_worker.provider_kit.json_values import (
    Json,
    as_count,
    as_integer,
    as_object,
    as_text,
    as_time,
    required_object,
)
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.providers.formats import content, messages
from ingest_worker.providers.formats.turns import TurnTree
from ingest_worker.providers.kimi.common import (
    ABOUT,
    MAIN,
    STATE,
    WIRE,
    agent_id,
    link_spawned,
    session_id,
)
from ingest_worker.providers.kimi.messages import add_tool_message, split_user, summary_in
from threadline.model import Relation

_SPILLED = re.compile(r"^output_path: .*[/\\]tool-results[/\\]([^/\\\n]+)$", re.MULTILINE)
_IN_BACKGROUND = re.compile(r"task_id: ")
# By the part of a record's type before the first dot. Several of these repeat the messages.
_BOOKKEEPING = {
    *(
        "agent",
        "cron",
        "file_history",
        "forked",
        "full_compaction",
        "goal",
        "interaction",
        "llm",
        "mcp",
        "metadata",
    ),
    *(
        "micro_compaction",
        "permission",
        "plan",
        "plan_mode",
        "plugin",
        "prompt",
        "runtime",
        "subagent",
        "swarm_mode",
    ),
    *("task", "token_counting", "tools", "turn", "usage"),
}


class CodeAgent:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._log = reading, reading.session(reading.source.native_id)
        self._turns = reading.state(TurnTree)
        self._about = reading.document(ABOUT)
        self._session = session_id(self._about["session"])

    def read(self) -> None:
        self._describe(as_object(self._reading.document(STATE)))
        self._reading.records(WIRE, self._add)

    def _describe(self, state: Json) -> None:
        facts, agent = self._log.facts, self._about["agent"]
        if not facts.cwd:
            self._log.work_in(
                as_text(state.get("cwd") or state.get("workDir")) or self._about["cwd"]
            )
        facts.created_at = as_time(state.get("createdAt")) or 0
        facts.resume_id = self._about["session"]
        if original := as_text(state.get("forkedFrom")):
            facts.copied_from = agent_id(session_id(original), agent)
        if agent != MAIN:
            parent = as_object(as_object(state.get("agents")).get(agent)).get("parentAgentId")
            facts.parent = agent_id(self._session, as_text(parent) or MAIN)
            facts.relation = Relation.SUBAGENT
        elif state.get("isCustomTitle"):
            facts.name = as_text(state.get("title"))
        elif state.get("title") != "New Session":
            facts.title = as_text(state.get("title"))

    def _add(self, record: Json) -> None:
        log, facts, kind = self._log, self._log.facts, as_text(record.get("type"))
        log.at = as_time(record.get("time"))
        log.inherited = bool(facts.copied_from and log.at and log.at < facts.created_at)
        match kind:
            case "context.append_message":
                self._message(required_object(record, "message"))
            case "context.append_loop_event":
                self._event(required_object(record, "event"))
            case "context.apply_compaction":
                summary = record.get("summary")
                text = content.text_of(as_object(summary).get("content", summary))
                log.compaction("", text, tokens_before=as_integer(record.get("tokensBefore")))
            case "context.undo":
                self._turns.undo(log, as_count(record.get("count")))
            case "context.clear":
                log.notice("", "The context was cleared.")
            case "config.update" | "profile.bind":
                log.work_in(
                    as_text((as_object(record.get("environmentDisclosure")) or record).get("cwd"))
                )
                facts.model = as_text(record.get("modelAlias")) or facts.model
                if facts.relation == Relation.SUBAGENT:
                    facts.agent_type = as_text(record.get("profileName")) or facts.agent_type
            case "llm.request":
                facts.model = as_text(record.get("model")) or facts.model
            case "subagent.spawned":
                child = agent_id(self._session, as_text(record.get("subagentId")))
                log.delegated(child, as_text(record.get("parentToolCallId")))
            case _ if kind.partition(".")[0] not in _BOOKKEEPING:
                self._reading.unknown(kind)

    def _message(self, message: Json) -> None:
        log, role, origin = self._log, message.get("role"), as_object(message.get("origin"))
        body = message.get("content")
        if (summary := summary_in(message)) is not None:
            log.compaction("", summary)
        elif role == "assistant":
            self._unknown_blocks(messages.add_chat_reply(log, "", message))
        elif role == "tool":
            add_tool_message(log, self._session, message)
        elif role == "user" and (
            origin.get("kind") in (None, "user") or origin.get("name") == "subagent"
        ):
            (injected, typed), attachments = split_user(message), content.attachments(body)
            if typed or attachments:
                self._turns.open(log)
            log.injected("", injected)
            log.prompt(as_text(message.get("id")), typed, attachments)
        else:
            log.injected("", content.text_of(body))

    def _event(self, event: Json) -> None:
        log, key = self._log, as_text(event.get("uuid"))
        match kind := event.get("type"):
            case "content.part":
                self._unknown_blocks(messages.add_reply(log, key, event.get("part")))
            case "tool.call":
                calls.add_call(log, event.get("toolCallId"), event.get("name"), event.get("args"))
            case "tool.result":
                self._result(as_text(event.get("toolCallId")), as_object(event.get("result")))
            case "step.end":
                if usage := as_object(event.get("usage")):
                    names = ("inputOther", "inputCacheRead", "inputCacheCreation", "output")
                    log.usage(key or str(log.at), messages.tokens_in(usage, names))
            case _ if kind != "step.begin":
                self._reading.unknown(f"event {kind}")

    def _result(self, call_id: str, result: Json) -> None:
        output, failed = result.get("output"), bool(result.get("isError"))
        text = content.text_of(output)
        if spilled := _SPILLED.search(text[:2000]):
            text = self._reading.include(f"tool-results/{spilled[1]}") or text
        attachments, ended = content.attachments(output), not _IN_BACKGROUND.match(text)
        calls.add_result(
            self._log, call_id, text, is_error=failed, attachments=attachments, flags_failure=ended
        )
        link_spawned(self._log, self._session, call_id, text)

    def _unknown_blocks(self, kinds: list[str]) -> None:
        for kind in kinds:
            self._reading.unknown(f"block {kind}")
