"""Puts a Codex thread together from its files: what it forked from, its rollout, and
its reverts.
"""

import re
from functools import partial

from msgspec import Struct, field

from ingest_worker.provider_kit.json_values import (
    Json,
    as_integer,
    as_list,
    as_object,
    as_text,
    as_time,
    required_object,
)
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.providers.codex.files import NAME_ROW, STATE_ROW, RolloutName, find_rollout
from ingest_worker.providers.codex.lines import Lines, LineState
from threadline.model import Relation

_INTERNAL_THREADS = ("guardian_review", "memory_consolidation")
_DEEPEST_CHAIN = 200
# A UUID of version 7 opens with its time.
_TIME_ORDERED_ID = re.compile(r"0[0-9a-f]{7}-[0-9a-f]{4}-7")
_COPYING_MS = 10_000


class _Rollout(Struct):
    base_turn: int = 0
    last_turn: int = 0
    starts: list[tuple[int, int]] = field(default_factory=list)
    """The ordinal at which each of its turns begins."""
    copied_below: int = 0
    lines: int = 0
    in_copied_turn: bool = False


class _State(Struct):
    native_id: str = ""
    rollouts: dict[str, _Rollout] = field(default_factory=dict)
    bases_read: set[str] = field(default_factory=set)
    lines: LineState = field(default_factory=LineState)


class Thread:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._state = state = reading.state(_State)
        self._own = sorted(name for file in reading.names() if (name := RolloutName.of(file)))
        self._document = None
        header: Json = {}
        if self._own[0].plain.endswith(".json"):
            self._document = reading.whole_document(self._own[0].plain, dict)
            header = required_object(self._document, "session")
        elif not state.native_id:
            header = _header(reading.first_record(self._own[0].plain))
        if not state.native_id and (
            header or any(rollout.lines for rollout in state.rollouts.values())
        ):
            state.native_id = as_text(header.get("id")) or reading.source.native_id
        self._log = reading.session(state.native_id or reading.source.native_id)
        self._lines = Lines(reading, self._log, state.lines)
        if header:
            self._describe(header)

    def read(self) -> None:
        for name in self._own:
            if name.plain.endswith(".json"):
                for number, item in enumerate(as_list(as_object(self._document).get("items")), 1):
                    self._reading.attempt(
                        name.plain, f"item {number}", partial(self._lines.bare_item, item)
                    )
            else:
                self._read_rollout(name.plain, name.rollout, end=None, depth=0)
        self._apply_side_stores()

    def _describe(self, header: Json) -> None:
        facts, git = self._log.facts, as_object(header.get("git"))
        self._log.work_in(as_text(header.get("cwd")))
        facts.created_at = as_time(header.get("timestamp")) or 0
        facts.branch, facts.remote = as_text(git.get("branch")), as_text(git.get("repository_url"))
        facts.copied_from = as_text(header.get("forked_from_id"))
        role = as_object(header.get("source")).get("subagent")
        spawn = as_object(as_object(role).get("thread_spawn"))
        facts.parent = as_text(header.get("parent_thread_id") or spawn.get("parent_thread_id"))
        facts.headless = header.get("source") in ("exec", "mcp")
        internal = header.get("thread_source") in _INTERNAL_THREADS
        self._state.lines.prompts.is_internal = (
            internal or as_object(role).get("other") == "guardian"
        )
        if role or facts.parent or internal:
            facts.relation = Relation.SUBAGENT
            facts.agent_type = as_text(
                header["thread_source"]
                if internal
                else spawn.get("agent_role") or as_object(role).get("other") or role
            )

    def _read_rollout(self, file: str, rollout_id: str, end: int | None, depth: int) -> None:
        """Read one rollout file.

        `end` is set for another thread's file: this thread inherits the ordinals below it.
        """
        state = self._state
        if not (rollout_id in state.rollouts and state.rollouts[rollout_id].lines):
            header = _header(self._reading.first_record(file))
            base_turn = self._base_turn(file, as_object(header.get("history_base")), depth)
            copied_below = as_integer(header.get("subagent_history_start_ordinal")) or 0
            state.rollouts[rollout_id] = _Rollout(base_turn, base_turn, copied_below=copied_below)
        self._reading.records(file, partial(self._record, state.rollouts[rollout_id], end))

    def _base_turn(self, file: str, base: Json, depth: int) -> int:
        """Read the history that a file continues, and return the turn that it continues from."""
        state, base_id = self._state, as_text(base.get("thread_id"))
        end = as_integer(base.get("end_ordinal_exclusive"))
        if not base_id or end is None or depth > _DEEPEST_CHAIN:
            return 0
        if base_id not in state.bases_read and all(name.rollout != base_id for name in self._own):
            borrowed = f"base/{base_id}"
            locate = partial(find_rollout, self._reading.root, base_id, borrowed)
            if self._reading.borrow(
                borrowed, base_id, locate, as_integer(base.get("end_byte_offset"))
            ):
                self._read_rollout(borrowed, base_id, end, depth + 1)
            else:
                self._reading.skipped(
                    file,
                    f"the history that it continues, in rollout {base_id}, is gone or forgotten",
                )
            state.bases_read.add(base_id)
        rollout = state.rollouts.get(base_id, _Rollout())
        return max(
            (turn for start, turn in rollout.starts if start < end), default=rollout.base_turn
        )

    def _record(self, rollout: _Rollout, end: int | None, record: Json) -> None:
        log, ordinal = self._log, as_integer(record.get("ordinal"))
        if end is not None and ordinal is not None and ordinal >= end:
            return
        rollout.lines += 1
        if record.get("type") == "session_meta" and rollout.lines == 2 and end is None:
            # An older fork opens with a copy of its parent, from the parent's own header on.
            copied = as_text(_header(record).get("id"))
            log.facts.copied_from = log.facts.copied_from or (
                "" if copied == self._state.native_id else copied
            )
        if ordinal is None and log.facts.copied_from:
            rollout.in_copied_turn = self._is_copied(record, rollout.in_copied_turn)
        is_below = ordinal is not None and ordinal < rollout.copied_below
        log.inherited = end is not None or is_below or rollout.in_copied_turn
        log.turn = rollout.last_turn
        if rollout.lines == 1:
            self._state.lines.turns.make_live(log, log.turn)
        turns = len(self._state.lines.turns.parents)
        try:
            self._lines.record(record)
        finally:
            rollout.last_turn = log.turn
            if ordinal is not None and len(self._state.lines.turns.parents) > turns:
                rollout.starts.append((ordinal, log.turn))

    def _is_copied(self, record: Json, was_copied: bool) -> bool:
        """Whether a record was copied from the parent.

        An older fork gives its copy new times, but the turns' ids still tell that they began before
        it did.
        """
        payload = as_object(record.get("payload"))
        if payload.get("type") in ("task_started", "turn_started"):
            ids = (as_text(payload.get("turn_id")), self._state.native_id)
            return all(map(_TIME_ORDERED_ID.match, ids)) and ids[0][:13] < ids[1][:13]
        written_at = as_time(record.get("timestamp")) or 0
        return was_copied and written_at - self._log.facts.created_at < _COPYING_MS

    def _apply_side_stores(self) -> None:
        facts = self._log.facts
        row = as_object(self._reading.document(STATE_ROW))
        indexed = as_object(self._reading.document(NAME_ROW)).get("thread_name")
        facts.name = as_text(row.get("name") or indexed) or facts.name
        # `title` starts out as the first prompt, which is no title of the session's own.
        title = as_text(row.get("title"))
        facts.title = title if title != row.get("first_user_message") else ""
        if self._state.lines.prompts.is_internal:  # It has no request to be named after.
            facts.title = (
                "Codex's own review" if "guardian" in facts.agent_type else "Codex's own upkeep"
            )
        facts.remote = facts.remote or as_text(row.get("git_origin_url"))
        if not facts.cwd:
            self._log.work_in(as_text(row.get("cwd")))
        if parent := as_text(row.get("parent_thread_id")):
            facts.parent, facts.relation = facts.parent or parent, Relation.SUBAGENT
        current = RolloutName.of(as_text(row.get("rollout_path")))
        if current and current.is_revert and (rollout := self._state.rollouts.get(current.rollout)):
            self._state.lines.turns.make_live(self._log, rollout.last_turn)


def _header(record: Json) -> Json:
    if record.get("type") == "session_meta":
        return as_object(record.get("payload"))
    return record if "type" not in record and "id" in record else {}
