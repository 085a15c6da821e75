"""Turns the lines of a Codex rollout into events.

Text comes from what the model was sent (`response_item`). What the person saw (`event_msg`) repeats
it, and adds exit codes, diffs, tokens and the proof that a message was typed.
"""

import re
from typing import Any

from msgspec import Struct, field

from ingest_worker.provider_kit.batch import fingerprint
from ingest_worker.provider_kit.json_values import (
    BadRecord,
    Json,
    as_count,
    as_list,
    as_object,
    as_text,
    as_time,
    required_object,
)
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.providers.codex import usage
from ingest_worker.providers.codex.calls import Calls, CallState
from ingest_worker.providers.codex.prompts import Prompts, PromptState
from ingest_worker.providers.formats import content, worktrees
from ingest_worker.providers.formats.turns import TurnTree
from threadline.model import Kind, Origin

_SILENT_LINES = (
    *("session_meta", "world_state", "inter_agent_communication_metadata"),
    *("security_risk_score", "dynamic_tools_updated"),
)
_SILENT_ITEMS = ("additional_tools", "ghost_snapshot")
_SILENT_EVENTS = re.compile(
    r"agent_.*|collab_.*|dynamic_tool_call_.*|.*_(begin|delta|review_mode)|context_compacted"
    r"|guardian_assessment"
    r"|image_generation_end|item_started|plan_update|sub_agent_activity|thread_goal_updated"
    r"|thread_settings_applied"
    r"|turn_aborted|turn_diff|undo_completed|view_image_tool_call|web_search_end"
    r"|AgentMessage|ContextCompaction|DynamicToolCall|Extension|HookPrompt|Image\w+|Plan"
    r"|Reasoning|\w+ReviewMode|WebSearch"
)
_SUMMARY_PREFACE = re.compile(r"\AAnother language model started to solve this problem[^\n]*\n")
_CIPHERTEXT = re.compile(r"[\w+/=-]{40,}")


class LineState(Struct):
    turns: TurnTree = field(default_factory=TurnTree)
    calls: CallState = field(default_factory=CallState)
    prompts: PromptState = field(default_factory=PromptState)
    spent: usage.UsageState = field(default_factory=usage.UsageState)


class Lines:
    def __init__(self, reading: Reading, log: SessionLog, state: LineState) -> None:
        self._reading, self._log, self._state = reading, log, state
        self._calls = Calls(log, state.calls)
        self._prompts = Prompts(log, state.prompts, state.turns)

    def record(self, record: Json) -> None:
        kind, log = as_text(record.get("type")), self._log
        if "payload" not in record and kind not in ("response_item", "event_msg"):
            if kind:
                self.bare_item(record)
            elif "record_type" not in record and "id" not in record:
                self._reading.unknown("(no type)")
            return
        log.at = as_time(record.get("timestamp"))
        if kind == "response_item":
            # A compaction's summary is written as a reply first, and then again as `compacted`.
            if not as_object(record.get("metadata")).get("compaction_output"):
                self._item(required_object(record, "payload"))
        elif kind == "event_msg":
            self._event(required_object(record, "payload"))
        elif kind == "turn_context":
            payload = required_object(record, "payload")
            log.facts.model = as_text(payload.get("model")) or log.facts.model
            worktrees.work_in(log, as_text(payload.get("cwd")))
        elif kind == "token_usage_record":
            payload = required_object(record, "payload")
            self._state.spent.has_records = True
            log.usage(
                as_text(payload.get("response_id")) or str(log.at),
                usage.tokens_of(payload.get("usage")),
            )
        elif kind == "compacted":
            summary = as_text(required_object(record, "payload").get("message"))
            log.compaction(self._key("compacted"), _SUMMARY_PREFACE.sub("", summary))
        elif kind == "realtime_item":
            self._speech(required_object(record, "payload"))
        elif kind == "inter_agent_communication":
            text = as_text(required_object(record, "payload").get("content"))
            log.message(
                self._key(kind, text),
                Kind.USER,
                Origin.AGENT,
                text.partition("\nPayload:\n")[2] or text,
            )
        elif kind not in _SILENT_LINES:
            self._reading.unknown(kind or "(no type)")

    def bare_item(self, item: Any) -> None:
        """Handle a record that is a bare item.

        The two oldest formats have no envelope, and so no time but the session's.
        """
        if not isinstance(item, dict):
            raise BadRecord("not a JSON object")
        self._log.at = self._log.facts.created_at or None
        self._item(item, prefix="")

    def _key(self, *written: object) -> str:
        return str(fingerprint(self._log.at, *written))

    def _speech(self, item: Json) -> None:
        """What was said in a voice conversation.

        Its other items mark its start and end, or repeat other records.
        """
        said = as_object(as_object(item.get("channels")).get("voice_transcript")) or item
        text = as_text(said.get("text")).strip()
        key = self._key("speech", item.get("id"), text)
        if said.get("role") == "user":
            self._log.prompt(key, text)
        elif said.get("role") == "assistant":
            self._log.reply(key, text)

    def _item(self, item: Json, prefix: str = "response_item/") -> None:
        kind, log = as_text(item.get("type")), self._log
        body = item.get("content")
        if kind == "message" and item.get("role") != "assistant":
            if not isinstance(body, str | list):
                raise BadRecord("the message has no content")
            self._prompts.message(self._key(item.get("role"), *content.texts(body)), item)
            return
        self._prompts.answered()
        if kind == "message":
            texts = content.texts(body)
            log.message(self._key(kind, *texts), Kind.ASSISTANT, Origin.AGENT, "\n".join(texts))
        elif kind == "reasoning":
            texts = [*content.texts(item.get("summary")), *content.texts(body)]
            log.message(self._key(kind, *texts), Kind.THINKING, Origin.AGENT, "\n\n".join(texts))
        elif kind == "agent_message":
            log.message(
                self._key(kind, *content.texts(body)),
                Kind.USER,
                Origin.AGENT,
                _between_agents(body),
            )
        elif kind.endswith("_call"):
            self._calls.call(item, self._key(kind))
        elif kind.endswith("_output"):
            self._calls.output(item)
        elif kind in ("compaction", "compaction_summary"):
            log.compaction(self._key(kind), "")
        elif kind not in _SILENT_ITEMS:
            self._reading.unknown(prefix + kind)

    def _event(self, event: Json) -> None:
        if event.get("type") == "item_completed":
            event = required_object(event, "item")
        kind, log = as_text(event.get("type")), self._log
        if kind == "token_count":
            usage.count(log, self._state.spent, as_object(event.get("info")))
            usage.note_quotas(log, as_object(event.get("rate_limits")))
        elif kind in ("user_message", "UserMessage"):
            self._prompts.shown(content.text_of(event.get("message") or event.get("content")))
        elif kind in ("task_started", "turn_started"):
            self._state.prompts.turn_id = as_text(event.get("turn_id"))
        elif kind in ("exec_command_end", "CommandExecution"):
            self._calls.command_ended(event)
        elif kind in ("patch_apply_end", "FileChange"):
            self._calls.patch_ended(event)
        elif kind in ("mcp_tool_call_end", "McpToolCall"):
            self._calls.mcp_ended(event)
        elif kind in ("collab_agent_spawn_end", "SubAgentActivity", "CollabAgentToolCall"):
            self._spawned(event)
        elif kind == "thread_rolled_back":
            path = self._state.turns.path(log.turn)
            self._state.turns.make_live(
                log, path[min(as_count(event.get("num_turns")), len(path) - 1)]
            )
        elif kind == "thread_name_updated":
            log.facts.name = as_text(event.get("thread_name"))
        elif kind in ("error", "task_complete", "turn_complete"):
            error = event if kind == "error" else as_object(event.get("error"))
            log.message(
                self._key(kind), Kind.SYSTEM, Origin.INJECTED, as_text(error.get("message"))
            )
        elif not _SILENT_EVENTS.fullmatch(kind):
            self._reading.unknown(f"event_msg/{kind}")

    def _spawned(self, event: Json) -> None:
        if (event.get("kind") or event.get("tool")) in (
            None,
            "started",
            "spawn_agent",
        ) and not self._log.inherited:
            named = [
                event.get("new_thread_id"),
                event.get("agent_thread_id"),
                *as_list(event.get("receiver_thread_ids")),
            ]
            for child in filter(None, map(as_text, named)):
                self._log.delegated(child, as_text(event.get("call_id") or event.get("id")))


def _between_agents(body: Any) -> str:
    """The payload of a message between agents, or its header when the payload is encrypted."""
    sealed = [as_text(block.get("encrypted_content")) for block in content.blocks(body)]
    text = "".join(
        [*content.texts(body), *(part for part in sealed if not _CIPHERTEXT.fullmatch(part))]
    )
    return text.partition("\nPayload:\n")[2] or text
