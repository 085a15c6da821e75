"""Reads a conversation's database. The field numbers are private to Antigravity, and may move."""

import sqlite3
from typing import Any

from ingest_worker.provider_kit import calls, databases
from ingest_worker.provider_kit.json_values import BadRecord, Json, as_time
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.providers.antigravity.common import exit_code_in, name_children, project_folder
from ingest_worker.providers.formats import cells, messages, wrappers
from ingest_worker.providers.formats.protobuf import Message
from threadline.model import Action, Edit, Outcome, Tokens

ROWS = "rows.jsonl"
COLUMNS = "idx step_type step_payload"
_TABLES = (
    "trajectory_meta",
    "trajectory_metadata_blob",
    "steps",
    "gen_metadata",
    "parent_references",
)

_USER_INPUT, _REPLY, _ERROR, _COMMAND, _CHECKPOINT = 14, 15, 17, 21, 23
_INJECTED_TEXT = {90: (103, 1), 98: (111, 1), 101: (114, 1)}
_OUTPUTS = ((28, 21, 1), (28, 4), (14, 4), (15, 3, 1), (13, 3), (47, 3), (140, 2, 1))
_DONE, _CANCELLED, _FAILED = 3, 6, 7


def read(reading: Reading, log: SessionLog, listed_folder: str) -> None:
    tables = reading.rows(ROWS, _fetch)
    main = Message(next((row.get("data") for row in tables["trajectory_metadata_blob"]), None))
    workspace = next(iter(main.messages(1)), Message(b""))
    log.work_in(
        project_folder((workspace.text(1) or main.text(7)).partition("\n")[0]) or listed_folder
    )
    log.facts.branch, log.facts.created_at = workspace.text(4), _time(main.message(2)) or 0
    generations = [Message(row.get("data")) for row in tables["gen_metadata"]]
    steps = _Steps(reading, log, generations)
    reading.each(ROWS, tables["steps"], steps.add)
    if tables["steps"] and not steps.understood:
        reading.skipped(ROWS, "none of its steps could be decoded; a newer threadline may read it")
    elif not steps.has_usage:
        for number, generation in enumerate(generations):
            if usage := generation.message(1, 4):
                log.facts.model = _model(generation) or log.facts.model
                log.usage(f"generation-{number}", _tokens(usage))


def _fetch(db: sqlite3.Connection) -> dict[str, Any]:
    if not databases.has(db, "steps", COLUMNS):
        raise databases.unknown_generation(db)
    order = {table: "ORDER BY idx" * databases.has(db, table, "idx") for table in _TABLES}
    # A conversation that has only just begun has no rows, which is not the same as having left the
    # database.
    version = [dict(db.execute("PRAGMA user_version").fetchone())]
    return {"pragma": version} | {
        table: databases.select(db, table, "*", order[table]) for table in _TABLES
    }


def _time(stamp: Message) -> int | None:
    return as_time(stamp.integer(1) + stamp.integer(2) / 1e9)


def _model(generation: Message) -> str:
    return generation.text(1, 21) or generation.text(1, 19)


def _tokens(usage: Message) -> Tokens:
    return messages.tokens(usage.integer(2), usage.integer(5), usage.integer(4), usage.integer(3))


class _Steps:
    def __init__(self, reading: Reading, log: SessionLog, generations: list[Message]) -> None:
        self._reading, self._log = reading, log
        self._models = {step: _model(one) for one in generations for step in one.integers(2)}
        self._called: set[str] = set()
        self.understood = self.has_usage = False
        log.facts.model = next(filter(None, map(_model, generations)), "")

    def add(self, row: Json) -> None:
        log, step, key = self._log, Message(row["step_payload"]), f"step-{row['idx']}"
        if row["step_payload"] and not step:
            raise BadRecord("not a protobuf message")
        kind = row["step_type"] or step.integer(1)
        about = step.message(5) or Message(row.get("metadata"))
        details = Message(row.get("error_details"))
        error = details.text(9) or details.text(1) or details.text(2)
        log.at = _time(about.message(1)) or log.at
        log.facts.model = self._models.get(row["idx"]) or log.facts.model
        if kind == _USER_INPUT:
            typed = step.text(19, 2) or step.text(19, 3, 1) or step.text(19, 1)
            log.prompt(key, typed)
            self.understood |= bool(typed)
        elif kind == _REPLY:
            log.thinking(key, step.text(20, 3))
            log.reply(key, step.text(20, 1))
            for call in step.messages(20, 7):
                self._call(call)
            self.understood |= bool(step.text(20, 1))
        elif call := about.message(4):
            self._run(
                self._call(call),
                kind,
                row.get("status") or step.integer(4),
                row["step_payload"],
                error,
            )
        elif kind == _CHECKPOINT:
            log.facts.title = (
                step.text(30, 10) or step.text(30, 4).strip().partition("\n")[0] or log.facts.title
            )
            if summary := step.text(30, 5):
                log.compaction(key, summary)
        elif kind in _INJECTED_TEXT:
            log.injected(key, step.text(*_INJECTED_TEXT[kind]))
        elif kind == _ERROR:
            log.notice(key, error)
        else:
            self._reading.unknown(f"step {kind}")
        if usage := about.message(9):
            self.has_usage = True
            log.usage(key, _tokens(usage))

    def _call(self, call: Message) -> str:
        """Add a call once, and return its id.

        A call is recorded in the reply that asks for it, and again in the step that runs it.
        """
        call_id = call.text(1) or f"{call.text(2)} {call.text(3)}"
        if call_id not in self._called:
            self._called.add(call_id)
            calls.add_call(self._log, call_id, call.text(2), call.text(3))
        self.understood = True
        return call_id

    def _run(self, call_id: str, kind: int, status: int, payload: object, error: str) -> None:
        if status not in (_DONE, _CANCELLED, _FAILED):
            return
        log, step, exit_code = self._log, Message(payload), None
        output = next(filter(None, (step.text(*path) for path in _OUTPUTS)), "")
        action = log.called(call_id)[1]
        if kind == _COMMAND:
            # A zero is not written.
            exit_code = step.integer(28, 6) or (0 if status == _DONE else None)
        elif action == Action.SHELL:
            exit_code = exit_code_in(output)
        elif action == Action.DELEGATE:
            name_children(log, call_id, cells.as_bytes(payload).decode(errors="replace"))
        edited = wrappers.local_path(step.text(10, 2, 1, 8))
        edits = [Edit(edited)] if edited and status == _DONE and action != Action.EDIT else []
        text = "\n".join(filter(None, [output or edited, error]))
        stop = Outcome.INTERRUPTED if status == _CANCELLED else None
        log.result(call_id, text, exit_code, status != _DONE, edits, outcome=stop)
