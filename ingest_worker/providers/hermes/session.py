"""Reads one Hermes session, from its rows or from either kind of transcript."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from ingest_worker.provider_kit import calls, databases, tools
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
from ingest_worker.provider_kit.questions import Answer, words_of
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.providers.formats import content, messages
from ingest_worker.providers.hermes import copies
from threadline.model import Relation

ROWS, LINES, DOCUMENT = "rows.jsonl", "session.jsonl", "session.json"
_PARTS_PREFIX = "\0json:"
_ATTACHED = "--- Attached Context ---"
_TYPED = (None, "", "steer", "skill_invocation")
_FROM_THE_PROGRAM = re.compile(r"\[(?:SYSTEM|System|IMPORTANT): |\[Your active task list")
_INSTRUCTION = re.compile(
    r"^The user has provided the following instruction[^:\n]*: ?", re.MULTILINE
)
_SKILL = re.compile(r'\[\w+: The user has invoked the "([^"]+)" skill')
_IMPORTED_FROM = ("claude", "codex")


class Session:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._log = reading.session(reading.source.native_id)

    def read_rows(self) -> None:
        rows = self._reading.rows(ROWS, self._fetch)
        session = next(iter(rows["sessions"]), {})
        self._describe(session)
        self._relate(session, next(iter(rows["parent"]), {}))
        self._reading.each(ROWS, copies.without_copies(rows["messages"]), self._add_row)
        counts = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
        usd = as_amount(session.get("actual_cost_usd") or session.get("estimated_cost_usd"))
        self._log.usage("session", messages.tokens_in(session, counts), usd, is_total=True)
        self._log.facts.headless = session.get("source") == "cron"

    def read_lines(self) -> None:
        self._reading.records(LINES, self._add)

    def read_document(self) -> None:
        document = self._reading.whole_document(DOCUMENT, dict)
        self._describe(document)
        self._log.facts.updated_at = _time(document.get("last_updated")) or 0
        self._reading.each(DOCUMENT, as_objects(document.get("messages")), self._add)

    def _fetch(self, db: sqlite3.Connection) -> dict[str, Iterator[Json]]:
        native_id = self._reading.source.native_id
        own = list(databases.select(db, "sessions", "*", "WHERE id = ?", native_id))
        parent, prompt = (
            own[0].get(name) if own else None
            for name in ("parent_session_id", "system_prompt_hash")
        )
        return {
            "sessions": iter(own),
            "parent": databases.select(
                db, "sessions", "id ended_at end_reason", "WHERE id = ?", parent
            ),
            "system_prompts": databases.select(db, "system_prompts", "*", "WHERE hash = ?", prompt),
            "messages": databases.select(
                db, "messages", "*", "WHERE session_id = ? ORDER BY id", native_id
            ),
        }

    def _describe(self, about: Json) -> None:
        facts = self._log.facts
        self._log.work_in(as_text(about.get("cwd")))
        facts.model = as_text(about.get("model")) or facts.model
        facts.branch = as_text(about.get("git_branch"))
        facts.title = as_text(about.get("title"))
        facts.name = facts.title if about.get("title_source") == "user" else ""
        facts.created_at = (
            _time(about.get("started_at") or about.get("session_start")) or facts.created_at
        )

    def _relate(self, session: Json, parent: Json) -> None:
        facts, config = self._log.facts, as_object(embedded_json(session.get("model_config")))
        origin = as_object(
            as_object(embedded_json(session.get("origin_json"))).get("imported_from")
        )
        tool = as_text(origin.get("tool")).partition("-")[0]
        parent_id = as_text(session.get("parent_session_id"))
        # Older versions do not say why there is a parent; only a sub-agent starts while that is
        # still going.
        is_during = bool(parent) and facts.created_at < (
            _time(parent.get("ended_at")) or facts.created_at + 1
        )
        if tool in _IMPORTED_FROM and (foreign := as_text(origin.get("foreign_session_id"))):
            facts.copied_from, facts.copied_provider, facts.relation = foreign, tool, Relation.PORT
        elif config.get("_delegate_from") or session.get("source") == "subagent":
            facts.parent = parent_id or as_text(config.get("_delegate_from"))
            facts.relation = Relation.SUBAGENT
        elif "_branched_from" in config:
            facts.copied_from = parent_id or as_text(config["_branched_from"])
        elif "_reset_from" not in config and is_during and parent.get("end_reason") != "branched":
            facts.parent, facts.relation = parent_id, Relation.SUBAGENT
        elif "_reset_from" not in config:
            facts.copied_from = parent_id

    def _add_row(self, pair: tuple[Json, bool]) -> None:
        row, self._log.abandoned = pair
        body = (
            row["content"].decode("utf-8", "replace")
            if isinstance(row["content"], bytes)
            else row["content"]
        )
        if as_text(body).startswith(_PARTS_PREFIX):
            body = embedded_json(body.removeprefix(_PARTS_PREFIX))
        # Row ids are no keys: a retry deletes all of a session's rows and inserts them again.
        self._add(row | {"content": body, "tool_calls": embedded_json(row.get("tool_calls"))})

    def _add(self, message: Json) -> None:
        log, role, body = self._log, message.get("role"), message.get("content")
        text, log.at = content.text_of(body), _time(message.get("timestamp"))
        if role == "session_meta":
            log.facts.model = as_text(message.get("model")) or log.facts.model
        elif role == "tool":
            if text or message.get("tool_call_id"):
                self._add_result(message, text)
        elif copies.is_summary(message):
            preamble, _, summary = text.partition("\n")
            log.compaction(
                "",
                summary.strip() if preamble.startswith("[CONTEXT C") and summary.strip() else text,
            )
        elif role == "user":
            self._add_request(message, text)
        elif role == "system" or (
            role == "assistant" and message.get("display_kind") == "failed_turn"
        ):
            log.notice("", text)
        elif role == "assistant":
            for kind in messages.add_chat_reply(log, "", message):
                self._reading.unknown(f"content/{kind}")
        else:
            self._reading.unknown(role)

    def _add_request(self, message: Json, text: str) -> None:
        log, files = self._log, content.attachments(message.get("content"))
        typed, marker, attached = text.partition(_ATTACHED)
        if skill := _SKILL.match(text):
            _, *instruction = _INSTRUCTION.split(typed, maxsplit=1)
            log.prompt("", " ".join([f"/{skill[1]}", *instruction]).strip(), files)
            log.injected("", text)
        elif message.get("display_kind") not in _TYPED or _FROM_THE_PROGRAM.match(text):
            log.injected("", text, files)
        else:
            log.prompt("", typed.strip(), files)
            log.injected("", marker + attached)

    def _add_result(self, message: Json, text: str) -> None:
        """Add a tool result.

        There is no flag for failure, but most tools answer in JSON, which a hint to the model may
        follow.
        """
        head, _, hint = text.partition("\n\n")
        if not (result := as_object(embedded_json(head))):
            result, hint = as_object(embedded_json(text)), ""
        answers = []
        if self._log.asked(as_text(message.get("tool_call_id"))) and (
            question := as_text(result.get("question"))
        ):
            answers = [Answer(words_of(result.get("user_response")), question)]
        changed = as_list(result.get("files_modified"))
        if (
            edits := tools.applied_edit(changed[0], tools.hunks(result.get("diff")))
            if len(changed) == 1
            else []
        ):
            del result["diff"]
        if result:
            said = [result.get("output"), result.get("error")] if "exit_code" in result else result
            text = calls.output_text([said, hint])
        failed = (
            bool(result.get("error"))
            or result.get("success") is False
            or message.get("finish_reason") == "error"
        )
        calls.add_result(
            self._log,
            message.get("tool_call_id"),
            text,
            as_integer(result.get("exit_code")),
            failed,
            edits,
            content.attachments(message.get("content")),
            answers=answers,
        )


def _time(value: Any) -> int | None:
    """A record's time. A transcript's times are local, and name no zone."""
    with suppress(TypeError, ValueError, OverflowError, OSError):
        value = datetime.fromisoformat(value).timestamp()
    return as_time(value)
