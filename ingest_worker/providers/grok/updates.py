"""The append-only log of a session, as Agent Client Protocol updates."""

from msgspec import Struct, field

from ingest_worker.provider_kit import calls, tools
from ingest_worker.provider_kit.json_values import (
    Json,
    as_amount,
    as_integer,
    as_object,
    as_objects,
    as_text,
    as_time,
    embedded_json,
)
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.providers.formats import content, messages
from ingest_worker.providers.formats.turns import TurnTree
from ingest_worker.providers.grok.chat import INJECTED_OPENINGS, summary_in
from threadline.model import Action, Attachment, Edit, Kind, Origin, Relation

UPDATES = "updates.jsonl"
_TICKS_IN_A_DOLLAR = 1e10
_CHUNKS = {
    "user_message_chunk": Kind.USER,
    "agent_message_chunk": Kind.ASSISTANT,
    "agent_thought_chunk": Kind.THINKING,
}
_BOOKKEEPING = (
    *(
        "auto_compact_",
        "available_commands_",
        "background_tasks",
        "current_mode_",
        "hook_",
        "plan",
        "retry_state",
    ),
    *("session_", "subagent_", "task_"),
)


class _Run(Struct):
    """Neighbouring chunks of one message. It outlives a read, since an append may go on with it."""

    identity: str
    key: str
    kind: Kind
    origin: Origin
    at: int | None
    inherited: bool
    pieces: list[str] = field(default_factory=list)
    attachments: list[Attachment] = field(default_factory=list)
    pieces_logged: int = 0


class _State(Struct):
    run: _Run | None = None
    turns: TurnTree = field(default_factory=TurnTree)
    turn_of_prompt: dict[int, int] = field(default_factory=dict)
    next_prompt: int = 0
    spawning: dict[str, str] = field(default_factory=dict)
    """The calls whose sub-agent has not started yet, by their description."""


class Updates:
    def __init__(self, reading: Reading, log: SessionLog) -> None:
        self._reading, self._log, self._state = reading, log, reading.state(_State)

    def read(self) -> None:
        self._reading.records(UPDATES, self._add)
        self._log_run()

    def _add(self, record: Json) -> None:
        log, params = self._log, as_object(record.get("params"))
        update, meta = as_object(params.get("update")), as_object(params.get("_meta"))
        kind, event = as_text(update.get("sessionUpdate")), as_text(meta.get("eventId"))
        if kind.startswith(_BOOKKEEPING) and kind != "subagent_spawned":
            return
        identity = str(
            [
                kind,
                update.get("_meta") if kind == "user_message_chunk" else meta.get("streamStartMs"),
            ]
        )
        if self._state.run and self._state.run.identity != identity:
            self._log_run()
            self._state.run = None
        # A fork stamps its copies anew, but for this time and the session id in `eventId`.
        log.at = as_time(meta.get("agentTimestampMs") or record.get("timestamp"))
        log.inherited = bool(log.facts.copied_from and event) and not event.startswith(
            as_text(params.get("sessionId"))
        )
        key = f"{kind}:{event}:{log.at}"  # `eventId` restarts at each resume.
        match kind:
            case _ if kind in _CHUNKS:
                self._chunk(identity, key, _CHUNKS[kind], update)
            case "tool_call":
                self._call(update)
                self._result(update)
            case "tool_call_update":
                self._result(update)
            case "turn_completed":
                self._usage(key, as_object(update.get("usage")))
            case "subagent_spawned":
                call_id = self._state.spawning.pop(as_text(update.get("description")), "")
                if not log.inherited:
                    log.delegated(as_text(update.get("child_session_id")), call_id)
            case "compaction_checkpoint":
                saved = self._reading.include(
                    as_text(update.get("checkpoint_file")).replace("\\", "/")
                )
                rows = as_objects(as_object(embedded_json(saved)).get("compacted_history"))
                log.compaction(key, next(filter(None, map(summary_in, reversed(rows))), ""))
            case "rewind_marker":
                self._rewind(as_integer(update.get("target_prompt_index")) or 0)
            case _:
                self._reading.unknown(kind or record.get("method"))

    def _chunk(self, identity: str, key: str, kind: Kind, update: Json) -> None:
        log, state, body = self._log, self._state, update.get("content")
        text = content.text_of(body)
        if not state.run:
            origin = (
                self._open_turn(as_object(update.get("_meta")), text)
                if kind == Kind.USER
                else Origin.AGENT
            )
            state.run = _Run(identity, key, kind, origin, log.at, log.inherited)
        state.run.pieces.append(text)
        state.run.attachments += content.attachments(body)

    def _open_turn(self, meta: Json, text: str) -> Origin:
        log, state = self._log, self._state
        if meta.get("hostTurn"):
            return Origin.INJECTED
        log.facts.model = as_text(meta.get("modelId")) or log.facts.model
        index = as_integer(meta.get("promptIndex", state.next_prompt)) or 0
        state.turns.open(log)
        state.turn_of_prompt[index], state.next_prompt = log.turn, index + 1
        if text.lstrip().startswith(INJECTED_OPENINGS):
            return Origin.INJECTED
        return Origin.AGENT if log.facts.relation == Relation.SUBAGENT else Origin.HUMAN

    def _log_run(self) -> None:
        log, run = self._log, self._state.run
        if not run or run.pieces_logged == len(run.pieces):
            return
        log.at, log.inherited, text = run.at, run.inherited, "".join(run.pieces)
        if run.pieces_logged:
            log.amend(run.key, text=text)
            log.message(f"{run.key}:media", run.kind, run.origin, "", run.attachments)
        else:
            log.message(run.key, run.kind, run.origin, text, run.attachments)
        if text.strip() or run.attachments or run.pieces_logged:
            run.pieces, run.pieces_logged, run.attachments = [text], 1, []

    def _rewind(self, index: int) -> None:
        state = self._state
        if turn := state.turn_of_prompt.get(index):
            state.turns.make_live(self._log, state.turns.parents[turn])
        state.turn_of_prompt = {
            kept: turn for kept, turn in state.turn_of_prompt.items() if kept < index
        }
        state.next_prompt = index

    def _call(self, update: Json) -> None:
        name = as_object(as_object(update.get("_meta")).get("x.ai/tool")).get("name") or update.get(
            "title"
        )
        arguments = update.get("rawInput")
        given = as_object(arguments)
        if name == "use_tool" and given.get("tool_name"):
            name, arguments = given["tool_name"], given.get("tool_input")
        call_id = calls.add_call(self._log, update.get("toolCallId"), name, arguments)
        if self._log.called(call_id)[1] == Action.DELEGATE:
            self._state.spawning[as_text(given.get("description"))] = call_id

    def _result(self, update: Json) -> None:
        if update.get("status") not in ("completed", "failed"):
            return
        call_id, items = as_text(update.get("toolCallId")), as_objects(update.get("content"))
        raw, shown = as_object(update.get("rawOutput")), [item.get("content") for item in items]
        edits = [
            _edit(item)
            for item in items
            if item.get("type") == "diff" and as_text(item.get("path"))
        ]
        text = content.text_of(shown)
        if raw.get("truncated"):
            text = self._reading.include(f"terminal/{call_id}.log") or text
        elif not (text or edits or "exit_code" in raw):
            text = calls.output_text(
                {name: _as_written(value) for name, value in raw.items() if name != "type"}
            )
        failed = update["status"] == "failed"
        self._log.result(
            call_id,
            text,
            as_integer(raw.get("exit_code")),
            failed,
            edits,
            content.attachments(shown),
        )

    def _usage(self, key: str, usage: Json) -> None:
        # A turn's total includes what its sub-agents spent, with no way to take that out.
        if usage and self._log.facts.relation != Relation.SUBAGENT:
            names = ("inputTokens", "cachedReadTokens", "cacheCreationTokens", "outputTokens")
            ticks = as_amount(usage.get("costUsdTicks"))
            usd = None if ticks is None else ticks / _TICKS_IN_A_DOLLAR
            tokens = messages.tokens_in(usage, names, sent_includes_cache=True)
            self._log.usage(key, tokens, usd, is_total=True)


def _edit(diff: Json) -> Edit:
    return tools.rewrite(diff["path"], as_text(diff.get("oldText")), as_text(diff.get("newText")))


def _as_written(value: object) -> object:
    """A value with its byte arrays as text.

    A program's output is stored as an array of byte values.
    """
    if isinstance(value, list) and all(type(item) is int and 0 <= item < 256 for item in value):
        return bytes(value).decode("utf-8", "replace")
    return value
