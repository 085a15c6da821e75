"""Goose: one database, and from before 1.10 a file for each session, which stays after the move."""

import re
import sqlite3
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from ingest_worker.provider_kit import calls, databases
from ingest_worker.provider_kit.json_values import (
    BadRecord,
    Json,
    as_amount,
    as_count,
    as_integer,
    as_list,
    as_object,
    as_text,
    as_time,
    embedded_json,
)
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.provider import Provider
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source, database_rows
from ingest_worker.providers.formats import content, messages
from threadline.model import Action, Relation, Todo, Tokens

_DATABASE, _ROWS, _LINES = "sessions/sessions.db", "rows.jsonl", "session.jsonl"
_KEY_COLUMNS = (
    "id name description user_set_name working_dir created_at updated_at parent_session_id"
    " accumulated_output_tokens"
)
_PLACEHOLDER = re.compile(r"New (?:Chat|session(?: \d+)?)|(?:CLI|ACP) Session|")
_CHECKLIST_ITEM = re.compile(r"^[ \t]*[-*] \[([ xX])\] (.+)", re.MULTILINE)
_BUILT_IN = ("developer__", "todo__", "summon__")
_CONTROLS = ("redactedThinking", "actionRequired", "toolConfirmationRequest", "image", "document")
_NOTICES = (
    "error",
    "systemNotification",
    "contextLengthExceeded",
    "summarizationRequested",
    "conversationCompacted",
)


class Goose(Provider):
    def discover(self, listing: Listing) -> Iterator[Source]:
        yield from listing.database(listing.root / _DATABASE, _sessions)
        for file in listing.files(listing.root / "sessions", ".jsonl"):
            native_id, file.name = Path(file.path).stem, _LINES
            yield Source(native_id, native_id, [file], "lines")

    def watched(self, root: Path) -> list[Path]:
        return (
            databases.watched(root / _DATABASE)
            if (root / _DATABASE).exists()
            else [root / "sessions"]
        )

    def read(self, reading: Reading) -> None:
        if reading.source.store == "database":
            rows = reading.rows(_ROWS, partial(_rows, reading.source.native_id))
            _Session(reading, rows["sessions"][0], [*map(_from_row, rows["messages"])]).read(
                _ROWS, rows["usage_ledger"]
            )
        else:
            # The whole file is written again at every turn.
            lines = reading.all_records(_LINES)
            about = lines.pop(0) if lines and "role" not in lines[0] else {}
            _Session(reading, about, lines).read(_LINES, [])

    def place(self, sample: Sample) -> str | None:
        if sample.has_table("messages", "session_id content_json") and sample.has_table(
            "sessions", "working_dir"
        ):
            return _DATABASE
        if {"description", "message_count", "working_dir"} <= sample.first.keys():
            return f"sessions/{sample.file_name(sample.first.get('id'))}.jsonl"
        return None


def _sessions(db: sqlite3.Connection, path: Path) -> Iterator[Source]:
    if not (
        databases.has(db, "sessions", "id")
        and databases.has(db, "messages", "id session_id role content_json")
    ):
        raise databases.unknown_generation(db)
    query = "SELECT session_id, count(*), max(id) FROM messages GROUP BY session_id"
    counts = {session: rest for session, *rest in db.execute(query)}
    for row in databases.select(db, "sessions", _KEY_COLUMNS):
        rows = database_rows(
            path, _ROWS, (row, counts.get(row["id"])), as_time(row.get("updated_at"))
        )
        # An id is the date and a counter, so it returns after a deletion, and on every other
        # machine.
        born_at = as_time(row.get("created_at")) or 0
        yield Source(str(row["id"]), str(row["id"]), [rows], "database", rank=1, born_at=born_at)


def _rows(session: str, db: sqlite3.Connection) -> dict[str, Iterator[Json]]:
    return {"sessions": databases.select(db, "sessions", "*", "WHERE id = ?", session)} | {
        table: databases.select(db, table, "*", "WHERE session_id = ? ORDER BY id", session)
        for table in ("messages", "usage_ledger")
    }


def _from_row(row: Json) -> Json:
    """A message's row, spelled as its line in a file is.

    The row's own id changes when a session is rewritten.
    """
    return {
        "id": row.get("message_id"),
        "role": row["role"],
        "created": row.get("created_timestamp") or row.get("timestamp"),
        "content": embedded_json(row["content_json"]),
        "metadata": embedded_json(row.get("metadata_json")),
    }


class _Session:
    def __init__(self, reading: Reading, about: Json, found: list[Json]) -> None:
        self._reading, self._about, self._messages = reading, about, found
        self._log = reading.session(reading.source.native_id)
        self._last_prompt = ""
        self._counts_replies = False

    def read(self, name: str, ledger: list[Json]) -> None:
        log = self._log
        self._describe()
        # Three accounts of the same requests.
        # A session begun in an older version is whole only in its totals.
        totals = _tokens(self._about, "accumulated_")
        by_reply = [_tokens(_metadata(message).get("usage")) for message in self._messages]
        uses_ledger = bool(ledger) and sum(_tokens(row).output for row in ledger) >= totals.output
        self._counts_replies = not uses_ledger and sum(one.output for one in by_reply) >= max(
            totals.output, 1
        )
        self._reading.each(name, range(len(self._messages)), self._add)
        if uses_ledger:
            model = log.facts.model
            for row in ledger:
                log.at = as_time(row.get("created_timestamp"))
                log.facts.model = as_text(row.get("model")) or model
                log.usage(f"ledger-{row['id']}", _tokens(row), as_amount(row.get("cost")))
            log.facts.model = model
        elif not self._counts_replies and totals != Tokens():
            usd = as_amount(self._about.get("accumulated_cost"))
            log.usage("session", totals, usd, is_total=True)

    def _describe(self) -> None:
        facts, about = self._log.facts, self._about
        self._log.work_in(as_text(about.get("working_dir")))
        titles = (as_text(about.get(column)) for column in ("name", "description"))
        facts.title = next((title for title in titles if not _PLACEHOLDER.fullmatch(title)), "")
        facts.name = facts.title if about.get("user_set_name") else ""
        facts.created_at = as_time(about.get("created_at")) or 0
        facts.model = as_text(
            as_object(embedded_json(about.get("model_config_json"))).get("model_name")
        )
        facts.headless = about.get("session_type") == "scheduled"
        if about.get("session_type") == "sub_agent":
            facts.parent = as_text(about.get("parent_session_id"))
            facts.relation = Relation.SUBAGENT

    def _add(self, at: int) -> None:
        log, message = self._log, self._messages[at]
        key, metadata, body = as_text(message.get("id")), _metadata(message), message.get("content")
        if not isinstance(body, list):
            raise BadRecord("its content is not a JSON array")
        log.at = as_time(message.get("created"))
        log.facts.model = (
            as_text(as_object(metadata.get("inference")).get("requestedModel")) or log.facts.model
        )
        blocks, is_reply = content.blocks(body), message.get("role") == "assistant"
        if not is_reply:
            self._add_request(key, at, blocks)
        for block in blocks:
            if block.get("type") != "text":
                self._add_block(key, block)
            elif is_reply:
                (log.notice if _is_hidden(message) else log.reply)(key, as_text(block.get("text")))
        if is_reply:
            log.reply(key and f"{key}:media", "", content.attachments(blocks))
        if self._counts_replies and metadata.get("usage"):
            log.usage(
                f"{key}-{at}",
                _tokens(metadata["usage"]),
                as_amount(as_object(metadata["usage"]).get("cost")),
            )

    def _add_request(self, key: str, at: int, blocks: list[Json]) -> None:
        log, message, following = self._log, self._messages[at], self._messages[at + 1 : at + 2]
        text, files = content.text_of(blocks), content.attachments(blocks)
        if not _is_hidden(message):
            if text:
                log.landmark(key, log.at, text)  # A fork copies messages whole, and stores no link.
                self._last_prompt = text
            log.prompt(key, text, files)
        elif (
            text
            and not _metadata(message).get("turnContext")
            and any(map(_is_continuation, following))
        ):
            log.compaction(key, text)
        elif text != self._last_prompt:  # A compaction repeats it for the model.
            log.injected(key and f"{key}:hidden", text, files)

    def _add_block(self, key: str, block: Json) -> None:
        log, kind = self._log, block.get("type")
        if kind in ("thinking", "reasoning"):
            log.thinking(key, as_text(block.get("thinking") or block.get("text")))
        elif kind in ("toolRequest", "frontendToolRequest"):
            self._add_call(as_text(block.get("id")), as_object(block.get("toolCall")))
        elif kind == "toolResponse":
            self._add_result(as_text(block.get("id")), as_object(block.get("toolResult")))
        elif kind in _NOTICES:
            log.notice(key, as_text(block.get("message") or block.get("msg")))
        elif kind not in _CONTROLS:
            self._reading.unknown(f"content/{kind}")

    def _add_call(self, call_id: str, request: Json) -> None:
        call = as_object(request.get("value")) or {"arguments": {"error": request.get("error")}}
        name, arguments = as_text(call.get("name")), call.get("arguments")
        action = calls.action_of(name.partition("__")[2] if name.startswith(_BUILT_IN) else name)
        if action == Action.PLAN and (
            items := _CHECKLIST_ITEM.findall(as_text(as_object(arguments).get("content")))
        ):
            todos = [Todo(text, "pending" if mark == " " else "completed") for mark, text in items]
            self._log.call(call_id, name, action, arguments, todos=todos)
        else:
            calls.add_call(self._log, call_id, name, arguments, action)

    def _add_result(self, call_id: str, response: Json) -> None:
        value = response.get("value")
        result = value if isinstance(value, dict) else {"content": value}
        # Output may be there twice: for the model, and formatted for the person.
        blocks = content.blocks(result.get("content"))
        blocks = [block for block in blocks if _audience(block) != ["user"]] or blocks
        said = content.texts([as_object(block.get("resource")) or block for block in blocks])
        if child := as_text(as_object(result.get("_meta")).get("subagent_session_id")):
            self._log.delegated(child, call_id)
        calls.add_result(
            self._log,
            call_id,
            calls.output_text([*said, response.get("error")]),
            as_integer(as_object(result.get("structuredContent")).get("exit_code")),
            response.get("status") == "error" or bool(result.get("isError")),
            attachments=content.attachments(blocks),
        )


def _metadata(message: Json) -> Json:
    return as_object(message.get("metadata"))


def _is_hidden(message: Json) -> bool:
    return _metadata(message).get("userVisible") is False


def _is_continuation(message: Json) -> bool:
    """Whether a message only tells the model to go on.

    The note that follows a compaction's summary, which has no flag of its own.
    """
    return (
        message.get("role") == "assistant"
        and _is_hidden(message)
        and bool(content.texts(message.get("content")))
    )


def _audience(block: Json) -> list[Any]:
    return as_list(as_object(block.get("annotations")).get("audience"))


def _tokens(usage: Any, prefix: str = "") -> Tokens:
    """The token counts in a usage record.

    From columns, or from JSON that has the same names in camel case.
    """
    given = {
        name.replace("_", "").lower(): as_count(value) for name, value in as_object(usage).items()
    }
    sent, read, written, output, total = (
        given.get(f"{prefix.strip('_')}{name}tokens", 0)
        for name in ("input", "cacheread", "cachewrite", "output", "total")
    )
    return messages.tokens(
        sent, read, written, output, read + written <= sent and total <= sent + output
    )


PROVIDER = Goose
