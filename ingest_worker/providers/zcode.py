"""ZCode: one database, in OpenCode's shape, with Claude's tool names and tables for usage."""

import re
import sqlite3
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PureWindowsPath

from ingest_worker.provider_kit import databases, tools
from ingest_worker.provider_kit.json_values import (
    Json,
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
from ingest_worker.providers.formats import message_parts, messages
from ingest_worker.providers.formats.message_parts import Conversation, Message
from threadline.model import Edit, Relation, Tokens

_DATABASE, _ROWS = "cli/db/db.sqlite", "rows.jsonl"
_USAGE_TABLES = ("model_usage", "tool_usage")
_SENT_BY_SOFTWARE = ("pluginUi", "genUi", "session", "extension")
_LAUNCHED = re.compile(r"^agentId: (agent_[\w-]+)", re.MULTILINE)


class ZCode(Provider):
    def discover(self, listing: Listing) -> Iterator[Source]:
        spilled = {
            folder.name: folder.path for folder in listing.folders(listing.root / "cli/artifacts")
        }
        for source in listing.database(_database(listing.root), _sessions):
            if source.key in spilled:
                for path in listing.walk(spilled[source.key], links=False):
                    if file := listing.file(path, f"artifacts/{Path(path).name}"):
                        source.files.append(file)
            yield source

    def watched(self, root: Path) -> list[Path]:
        return databases.watched(_database(root))

    def read(self, reading: Reading) -> None:
        _Session(reading, reading.rows(_ROWS, partial(_rows, reading.source.native_id))).read()

    def place(self, sample: Sample) -> str | None:
        return _DATABASE if message_parts.database_owner(sample) == "zcode" else None


def _database(root: Path) -> Path:
    return root if root.is_file() else root / _DATABASE


def _sessions(db: sqlite3.Connection, path: Path) -> Iterator[Source]:
    if not message_parts.has_tables(db):
        raise databases.unknown_generation(db)
    # Every message and part moves `time_updated`; a rename, a rewind and a row of usage do not.
    counts = [
        dict(db.execute(f"SELECT session_id, count(*) FROM {table} GROUP BY session_id").fetchall())
        for table in _USAGE_TABLES
        if databases.has(db, table, "session_id")
    ]
    for row in databases.select(
        db, "session", "id title title_source revert time_updated time_deleted"
    ):
        if not row.get("time_deleted"):
            change_key = (row, [count.get(row["id"]) for count in counts])
            rows = database_rows(path, _ROWS, change_key, as_time(row.get("time_updated")))
            yield Source(str(row["id"]), str(row["id"]), [rows])


def _rows(session: str, db: sqlite3.Connection) -> dict[str, Iterator[Json]]:
    found = message_parts.session_rows(db, session)
    for table in (*_USAGE_TABLES, "session_target"):
        found[table] = databases.select(
            db, table, "*", "WHERE session_id = ? ORDER BY rowid", session
        )
    return found | {
        "link": databases.select(
            db, "session_task_link", "*", "WHERE child_session_id = ?", session
        )
    }


class _Session(Conversation):
    def __init__(self, reading: Reading, rows: databases.Tables) -> None:
        super().__init__(reading, _ROWS)
        self._rows = rows
        self._exit_codes = {
            row.get("tool_call_id"): as_integer(row.get("exit_code")) for row in rows["tool_usage"]
        }
        self._undone: set[str] = set()

    def read(self) -> None:
        rows, session = self._rows, self._rows["session"][0]
        self._describe(session)
        found = message_parts.from_rows(
            sorted(rows["message"], key=_position), sorted(rows["part"], key=_position)
        )
        self._undone = _undone(
            [message.id for message in found], as_object(embedded_json(session.get("revert")))
        )
        self.reading.each(_ROWS, found, self.add)
        self.log.abandoned = self.log.inherited = False
        for goal in rows["session_target"]:
            if objective := as_text(goal.get("objective")):
                self.log.notice("goal", f"Goal: {objective}")
        model = self.log.facts.model
        self.reading.each(_ROWS, enumerate(rows["model_usage"]), self._add_request_cost)
        self.log.facts.model = model

    def _describe(self, session: Json) -> None:
        facts = self.log.facts
        title = as_text(session.get("title"))
        kind = as_text(session.get("task_type"))
        self.log.work_in(as_text(session.get("directory")))
        facts.created_at = as_time(session.get("time_created")) or 0
        facts.name = title if session.get("title_source") == "custom" else ""
        facts.title = "" if session.get("title_source") == "default" else title
        facts.parent = as_text(session.get("parent_id"))
        if facts.parent and (kind.endswith("_child") or not kind):
            facts.relation = Relation.SUBAGENT
            facts.agent_type = next(
                (as_text(link.get("agent_type")) for link in self._rows["link"]), ""
            )
        elif facts.parent:
            facts.relation, facts.copied_from = Relation.FORK, facts.parent

    def _add_request_cost(self, numbered: tuple[int, Json]) -> None:
        log, (number, row) = self.log, numbered
        log.at, log.facts.model = as_time(row.get("started_at")), as_text(row.get("model_id"))
        counts = (
            "input_tokens",
            "cache_read_input_tokens",
            "cache_creation_input_tokens",
            "output_tokens",
        )
        log.usage(
            str(row.get("id", number)), messages.tokens_in(row, counts, sent_includes_cache=True)
        )

    def add(self, message: Message) -> None:
        log, info = self.log, as_object(message.info)
        log.abandoned = message.id in self._undone
        log.inherited = bool(as_object(info.get("metadata")).get("forkOrigin"))
        environment = as_object(as_object(info.get("contextSnapshot")).get("envInfo"))
        log.facts.branch = as_text(environment.get("gitBranch")) or log.facts.branch
        super().add(message._replace(parts=_in_output_order(message.parts)))

    def is_summary(self, info: Json) -> bool:
        return (
            super().is_summary(info)
            or as_object(info.get("semantics")).get("kind") == "compact_summary"
        )

    def is_typed(self, info: Json) -> bool:
        intent = as_object(as_object(info.get("metadata")).get("conversationInputIntent"))
        if as_object(intent.get("source")).get("kind") in _SENT_BY_SOFTWARE:
            return False
        if semantics := as_object(info.get("semantics")):
            is_task = (
                self.log.facts.relation == Relation.SUBAGENT
                and semantics.get("kind") == "user_prompt"
            )
            return is_task or semantics.get("origin") == "real_user"
        is_hidden = info.get("synthetic") or info.get("visibility") == "model-only"
        return not (is_hidden or as_text(info.get("source")) or info.get("summary"))

    def tokens(self, info: Json) -> Tokens | None:
        # `model_usage` repeats these, and also has the requests that left no message.
        if self._rows["model_usage"] or not info.get("tokens"):
            return None
        return message_parts.spent(
            as_object(info["tokens"]) | {"reasoning": 0}, includes_cache=True
        )

    def output(self, state: Json) -> str:
        stored = as_object(as_object(state.get("metadata")).get("serialization"))
        name = (
            PureWindowsPath(as_text(stored.get("artifactPath"))).name
            if stored.get("truncated")
            else ""
        )
        return (name and self.reading.include(f"artifacts/{name}")) or super().output(state)

    def exit_code(self, call_id: str, metadata: Json) -> int | None:
        return self._exit_codes.get(call_id)

    def edits(self, state: Json, metadata: Json) -> list[Edit]:
        display = as_object(metadata.get("display"))
        if display.get("truncated"):
            return []
        return tools.applied_edit(
            display.get("filePath"), tools.structured_diff(display.get("structuredPatch"))
        )

    def child(self, output: str, metadata: Json) -> str:
        launched = _LAUNCHED.findall(output)
        return as_text(metadata.get("childSessionId")) or (
            f"sess_subagent_{launched[-1]}" if launched else ""
        )


def _position(row: Json) -> tuple[bool, int, int, str]:
    sequence = as_integer(row.get("sequence"))
    return sequence is None, sequence or 0, as_time(row.get("time_created")) or 0, str(row["id"])


def _in_output_order(parts: list[Json | None]) -> list[Json | None]:
    """A message's parts in the order of output.

    `sequence` is the order of writing, which differs when tools start while the reply is streaming.
    """
    blocks = [part for part in parts if part and part.get("type") in ("text", "reasoning", "tool")]
    if not all(isinstance(block.get("blockIndex"), int) for block in blocks):
        return parts
    return sorted(parts, key=lambda part: as_integer(as_object(part).get("blockIndex")) or 0)


def _undone(ids: list[str], revert: Json) -> set[str]:
    """The ids of the messages that a rewind took back.

    A rewind names the messages that it kept, and the last one that existed then.
    """
    target, cut = revert.get("targetMessageID"), revert.get("branchCutAfterMessageID")
    if "keptMessageIDs" in revert:
        kept = set(map(as_text, as_list(revert["keptMessageIDs"])))
    elif target in ids:
        kept = set(ids[: ids.index(target)])
    else:
        return set()
    resumed_at = revert.get("createdMessageID")
    end = len(ids)
    if cut in ids:
        end = ids.index(cut) + 1
    elif resumed_at in ids:
        end = ids.index(resumed_at)
    return set(ids[:end]) - kept


PROVIDER = ZCode
