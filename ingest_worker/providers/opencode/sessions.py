"""Reads one OpenCode session, from whichever store holds it."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from ingest_worker.provider_kit import calls, databases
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
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.providers.formats import message_parts, worktrees
from ingest_worker.providers.formats.message_parts import Conversation, Message
from ingest_worker.providers.opencode import stores
from threadline.model import Relation

_PLACEHOLDER = re.compile(r"(?:New|Child) session - \d{4}-")
_INJECTED = ("synthetic", "system", "skill")
_MARKERS = ("model-switched", "agent-switched", "location-switched", "idle")


def read(reading: Reading) -> None:
    native_id, store = reading.source.native_id, reading.source.store
    if store == stores.TABLES_2:
        rows = reading.rows(stores.ROWS, partial(_second_rows, native_id))
        session = _Session(reading, stores.ROWS, _from_row(rows["session_v2"][0]))
        reading.each(stores.ROWS, rows["session_message"], session.add_row)
        return
    if store == stores.TABLES_1:
        rows = reading.rows(stores.ROWS, lambda db: message_parts.session_rows(db, native_id))
        session = _Session(reading, stores.ROWS, _from_row(rows["session"][0]))
        messages = message_parts.from_rows(rows["message"], rows["part"])
    else:
        document = reading.whole_document(stores.SESSION, dict)
        session = _Session(reading, stores.SESSION, as_object(document.get("info")) or document)
        messages = _exported(document) if store == stores.EXPORT else _in_tree(reading)
    reading.each(session.name, messages, session.add)


class _Session(Conversation):
    def __init__(self, reading: Reading, name: str, info: Json) -> None:
        super().__init__(reading, name)
        facts, title = self.log.facts, as_text(info.get("title"))
        self.log.work_in(as_text(info.get("directory")))
        facts.title = "" if _PLACEHOLDER.match(title) else title
        facts.created_at = as_time(as_object(info.get("time")).get("created")) or 0
        facts.copied_from = as_text(info.get("fork_session_id"))
        if parent := as_text(info.get("parentID")):
            facts.parent = parent
            facts.relation = Relation.SUBAGENT
            facts.agent_type = as_text(info.get("agent"))
        self._undone_from = as_object(info.get("revert"))

    def add(self, message: Message) -> None:
        if message.id == self._undone_from.get("messageID"):
            ids = [as_object(part).get("id") for part in message.parts]
            first = self._undone_from.get("partID")
            if first and first in ids[1:]:
                super().add(message._replace(parts=message.parts[: ids.index(first)]))
                message = message._replace(parts=message.parts[ids.index(first) :])
            self.log.abandoned = True
        super().add(message)

    def add_row(self, row: Json) -> None:
        """A 2.x message, which holds its own content."""
        log = self.log
        key = str(row["id"])
        kind = row.get("type")
        data = message_parts.row_data(row)
        if data is None:
            self.add(Message(key, None, []))
        elif kind == "assistant":
            self.add(Message(key, data | {"role": kind}, as_list(data.get("content"))))
        elif kind == "user" or kind in _INJECTED:
            text = {"type": "text", "text": data.get("text"), "synthetic": kind != "user"}
            self.add(
                Message(
                    key,
                    data | {"role": "user"},
                    [text, *map(_file_part, as_objects(data.get("files")))],
                )
            )
        else:
            log.abandoned = log.abandoned or key == self._undone_from.get("messageID")
            log.at = as_time(as_object(data["time"]).get("created"))
            self._add_event(key, kind, data)

    def _add_event(self, key: str, kind: object, data: Json) -> None:
        log = self.log
        if kind == "compaction":
            if summary := as_text(data.get("summary")):
                log.compaction(key, summary, as_text(data.get("reason")))
            if tokens := self.tokens(data):
                log.usage(key, tokens, as_amount(data.get("cost")))
        elif kind == "shell":
            log.prompt(key, f"!{as_text(data.get('command'))}")
            calls.add_call(log, key, "shell", {"command": data.get("command")})
            if (output := data.get("output")) is not None:
                text = as_text(as_object(output).get("output") or output)
                calls.add_result(log, key, text, as_integer(data.get("exit")))
        elif kind == "location-switched":
            worktrees.work_in(log, as_text(as_object(data.get("location")).get("directory")))
        elif kind not in _MARKERS:
            self.reading.unknown(kind)


def _second_rows(session: str, db: sqlite3.Connection) -> dict[str, Iterator[Json]]:
    return {
        "session_v2": databases.select(db, "session_v2", "*", "WHERE id = ?", session),
        "session_message": databases.select(
            db, "session_message", "*", "WHERE session_id = ? ORDER BY seq", session
        ),
    }


def _from_row(row: Json) -> Json:
    """A session's row, spelled as its JSON file is."""
    time, revert = {"created": row.get("time_created")}, embedded_json(row.get("revert"))
    return row | {"parentID": row.get("parent_id"), "time": time, "revert": revert}


def _file_part(file: Json) -> Json:
    return file | {"type": "file", "filename": file.get("name"), "url": file.get("uri")}


def _exported(document: Json) -> list[Message]:
    return [
        Message(
            as_text(as_object(message.get("info")).get("id")),
            message.get("info"),
            as_list(message.get("parts")),
        )
        for message in as_objects(document.get("messages"))
    ]


def _in_tree(reading: Reading) -> list[Message]:
    parts, messages = defaultdict[str, list[object]](list), []
    for name in sorted(reading.names(), key=lambda name: not name.startswith("part/")):
        kind, _, rest = name.partition("/")
        # `document` reports a damaged file itself.
        if kind == "part" and (part := reading.document(name)) is not None:
            parts[rest.partition("/")[0]].append(part)
        elif kind == "message" and (info := reading.document(name)) is not None:
            messages.append(Message(rest, info, parts[rest]))
    return sorted(
        messages,
        key=lambda one: as_time(as_object(as_object(one.info).get("time")).get("created")) or 0,
    )
