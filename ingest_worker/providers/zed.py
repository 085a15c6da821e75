"""Zed: one row for each thread of its agent panel, holding the whole thread as compressed JSON."""

import re
import sqlite3
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import zstandard

from ingest_worker.provider_kit import calls, databases, tools
from ingest_worker.provider_kit.json_values import (
    BadRecord,
    Json,
    as_count,
    as_list,
    as_object,
    as_objects,
    as_text,
    as_time,
    embedded_json,
)
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.provider import Provider
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.source_reader import LONGEST_DOCUMENT, Reading
from ingest_worker.provider_kit.sources import Source, database_rows
from ingest_worker.providers.formats import cells, wrappers
from threadline.model import Action, Attachment, Relation, Tokens

_DATABASE, _ROWS = "threads/threads.db", "rows.jsonl"
_COLUMNS = "id summary updated_at data_type data"
_PLACEHOLDERS = ("New Thread", "New Agent Thread")
_TOKENS = (
    "input_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
    "output_tokens",
)
_FAILED_COMMAND = re.compile(r'Command ".*?" failed with exit code (-?\d{1,10})\b', re.DOTALL)
_SUCCESS_OPENINGS = ("```", "Command executed successfully", "Command output too long")


class Zed(Provider):
    def discover(self, listing: Listing) -> list[Source]:
        return listing.database(listing.root / _DATABASE, _threads)

    def watched(self, root: Path) -> list[Path]:
        return databases.watched(root / _DATABASE)

    def read(self, reading: Reading) -> None:
        [row] = reading.rows(_ROWS, partial(_fetch, reading.source.native_id))["threads"]
        if row["data_type"] == "zstd":
            reading.session(reading.source.native_id).work_in(next(iter(_folders(row)), ""))
            raise reading.too_large(_ROWS)
        try:
            thread = cells.json_object(row["data"])
        except BadRecord as error:
            raise BadRecord(f"thread {row['id']}: {error}") from None
        if not isinstance(thread.get("messages"), list):
            raise BadRecord(
                f"thread {row['id']} is of an unknown generation ({thread.get('version')})"
            )
        _Thread(reading, row, thread).read()

    def place(self, sample: Sample) -> str | None:
        return _DATABASE if sample.has_table("threads", _COLUMNS) else None


def _threads(db: sqlite3.Connection, path: Path) -> Iterator[Source]:
    if not databases.has(db, "threads", _COLUMNS):
        raise databases.unknown_generation(db)
    for native_id, summary, updated_at in db.execute("SELECT id, summary, updated_at FROM threads"):
        rows = database_rows(path, _ROWS, (summary, updated_at), as_time(updated_at))
        yield Source(str(native_id), str(native_id), [rows])


def _fetch(native_id: str, db: sqlite3.Connection) -> databases.Tables:
    """Select one thread's rows.

    The thread is archived as plain JSON, so that one version of it shares most of its chunks with
    the next.
    """
    rows = list(databases.select(db, "threads", "*", "WHERE id = ?", native_id))
    for row in rows:
        if row["data_type"] != "zstd":
            continue
        if (plain := _decompressed(native_id, cells.as_bytes(row["data"]))) is not None:
            row.update(data_type="json", data=plain)
    return {"threads": rows}


def _decompressed(native_id: str, data: bytes) -> bytes | None:
    """A thread's data, decompressed. None when it is past the limit."""
    whole = bytearray()
    try:
        for piece in zstandard.ZstdDecompressor().read_to_iter(data):
            whole += piece
            if len(whole) > LONGEST_DOCUMENT:
                return None
    except zstandard.ZstdError as error:
        raise BadRecord(f"thread {native_id}: damaged zstd data ({error})") from None
    return bytes(whole)


def _variant(value: Any) -> tuple[str, Any]:
    """An enum's variant and its value.

    Rust's enums are written as an object with one key, or as a bare name.
    """
    return next(iter(as_object(value).items()), (as_text(value), None))


def _folders(row: Json) -> list[str]:
    """The workspace's roots in the person's order.

    They are stored sorted, beside each one's position.
    """
    paths = as_text(row.get("folder_paths")).splitlines()
    positions = re.findall(r"\d{1,9}", as_text(row.get("folder_paths_order")))
    if len(positions) != len(paths):
        return paths
    return [path for _, path in sorted(zip(map(int, positions), paths, strict=True))]


class _Thread:
    def __init__(self, reading: Reading, row: Json, thread: Json) -> None:
        self._reading, self._thread = reading, thread
        self._log = log = reading.session(reading.source.native_id)
        self._edited: dict[str, str] = {}
        facts, snapshot = log.facts, as_object(thread.get("initial_project_snapshot"))
        worktrees = as_objects(snapshot.get("worktree_snapshots"))
        self._roots = [
            *filter(None, (as_text(one.get("worktree_path")) for one in worktrees)),
            *_folders(row),
        ]
        log.work_in(next(iter(self._roots), ""))
        git = as_object(worktrees[0].get("git_state")) if worktrees else {}
        facts.branch = as_text(git.get("current_branch") or row.get("worktree_branch"))
        facts.remote = as_text(git.get("remote_url"))
        title = as_text(row["summary"] or thread.get("title") or thread.get("summary"))
        facts.title = "" if title in _PLACEHOLDERS else title
        facts.model = as_text(as_object(thread.get("model")).get("model"))
        facts.updated_at = as_time(row["updated_at"]) or 0
        facts.created_at = (
            as_time(row.get("created_at")) or as_time(snapshot.get("timestamp")) or facts.updated_at
        )
        facts.parent = as_text(
            row.get("parent_id")
            or as_object(thread.get("subagent_context")).get("parent_thread_id")
        )
        facts.relation = Relation.SUBAGENT if facts.parent else None

    def read(self) -> None:
        self._reading.each(_ROWS, self._thread["messages"], self._add)
        self._log.at = self._log.facts.updated_at or None
        # The figures for single requests miss most requests, and a list of them repeats each for
        # several messages.
        requests = self._thread.get("request_token_usage")
        total = as_object(self._thread.get("cumulative_token_usage"))
        spent = (
            [total] if total else as_objects([*as_object(requests).values(), *as_list(requests)])
        )
        if counts := {tuple(as_count(one.get(name)) for name in _TOKENS) for one in spent}:
            self._log.usage("thread", Tokens(*map(sum, zip(*counts, strict=True))), is_total=True)

    def _add(self, message: Any) -> None:
        kind, body = _variant(message)
        if "role" in as_object(message):
            self._add_older(message)
        elif kind == "User":
            self._add_prompt(as_text(body.get("id")), as_list(body.get("content")))
        elif kind == "Agent":
            self._add_reply(as_list(body.get("content")), as_object(body.get("tool_results")))
        elif kind == "Compaction":
            self._log.compaction("", as_text(as_object(body).get("Summary")))
        elif kind != "Resume":
            self._reading.unknown(kind)

    def _add_prompt(self, key: str, blocks: list[Any]) -> None:
        typed, attached, attachments = "", [], []
        for kind, body in map(_variant, blocks):
            if kind == "Text":
                typed += as_text(body)
            elif kind == "Image":
                attachments.append(
                    Attachment("image/png", size=len(as_text(body.get("source"))) * 3 // 4)
                )
            elif kind == "Mention":
                typed += f"@{_mentioned(body.get('uri'))}"
                attached.append(as_text(body.get("content")))
            else:
                self._reading.unknown(f"User.{kind}")
        self._log.prompt(key, typed, attachments)
        self._log.injected(key, "\n".join(attached))

    def _add_reply(self, blocks: list[Any], results: Json) -> None:
        called = []
        for kind, body in map(_variant, blocks):
            if kind == "Text":
                self._log.reply("", as_text(body))
            elif kind == "Thinking":
                self._log.thinking("", as_text(body.get("text")))
            elif kind == "ToolUse":
                called.append(self._add_call(body))
            elif kind != "RedactedThinking":
                self._reading.unknown(f"Agent.{kind}")
        for call_id in called:
            if result := as_object(results.get(call_id)):
                self._add_result(call_id, result)

    def _add_older(self, message: Json) -> None:
        log, key, role = self._log, str(message.get("id", "")), message["role"]
        segments = as_objects(message.get("segments")) or [
            {"type": "text", "text": message.get("text")}
        ]
        text, thought = (
            "".join(as_text(one.get("text")) for one in segments if one.get("type") == kind)
            for kind in ("text", "thinking")
        )
        if role == "assistant":
            log.thinking(key, thought)
            log.reply(key, text)
        for call in as_objects(message.get("tool_uses")):
            self._add_call(call)
        for result in as_objects(message.get("tool_results")):
            self._add_result(as_text(result.get("tool_use_id")), result)
        if role == "user" and not message.get("is_hidden"):
            log.prompt(key, text)
        elif role != "assistant":
            log.injected(key, text)
        log.injected(key, as_text(message.get("context")))

    def _add_call(self, call: Json) -> str:
        call_id = as_text(call.get("id"))
        name = as_text(call.get("name"))
        arguments = call.get("input")
        if isinstance(arguments, dict) and arguments.keys() == {"type", "value"}:
            arguments = arguments["value"]
        arguments = arguments or embedded_json(call.get("raw_input"))
        action = calls.action_of(name)
        path = self._resolved(as_text(as_object(arguments).get("path")))
        if name in ("streaming_edit_file", "delete_path"):
            action = Action.EDIT
        if not path or action not in (Action.READ, Action.EDIT):
            return calls.add_call(self._log, call_id, name, arguments)
        edits = []
        if action == Action.EDIT:
            self._edited[call_id], edits = path, calls.asked_edits(name, arguments | {"path": path})
        self._log.call(call_id, name, action, arguments, paths=[path], edits=edits)
        return call_id

    def _add_result(self, call_id: str, result: Json) -> None:
        body, output = result.get("content"), as_object(result.get("output"))
        written = body if isinstance(body, list) else [body]
        parts = [as_object(part) or {"Text": part} for part in written]
        text = "\n".join(
            filter(None, (as_text(part.get("Text") or part.get("text")) for part in parts))
        )
        images = [Attachment("image/png") for part in parts if "Image" in part]
        is_error, exit_code, edits = bool(result.get("is_error")), None, []
        if self._log.called(call_id)[1] == Action.SHELL:
            if failed := _FAILED_COMMAND.match(text):
                exit_code = int(failed[1])
            elif text.startswith(_SUCCESS_OPENINGS) and not is_error:
                exit_code = 0
        elif "new_text" in output and not is_error and (path := self._edited.get(call_id)):
            edits = [
                tools.rewrite(path, as_text(output.get("old_text")), as_text(output["new_text"]))
            ]
        calls.add_result(self._log, call_id, text, exit_code, is_error, edits, images)

    def _resolved(self, path: str) -> str:
        """A tool's path, made absolute.

        A tool's path starts with the name of one of the workspace's roots.
        """
        name, _, rest = path.replace("\\", "/").partition("/")
        root = next(
            (root for root in self._roots if name and re.split(r"[/\\]", root)[-1] == name), None
        )
        return f"{root}/{rest}" if root and rest else path


def _mentioned(address: Any) -> str:
    kind, details = _variant(address)
    named = (as_object(details).get(key) for key in ("abs_path", "path", "url", "name"))
    return next(filter(None, map(as_text, named)), wrappers.local_path(kind))


PROVIDER = Zed
