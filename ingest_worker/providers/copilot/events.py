"""Reads the event log that Copilot CLI appends to, and that VS Code writes as a transcript."""

import re

from msgspec import Struct, field

from ingest_worker.provider_kit import calls, tools
from ingest_worker.provider_kit.batch import fingerprint
from ingest_worker.provider_kit.json_values import (
    Json,
    as_count,
    as_integer,
    as_object,
    as_objects,
    as_text,
    as_time,
    embedded_json,
)
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.providers.copilot.chat_tools import call_id_of
from ingest_worker.providers.formats import messages, worktrees
from ingest_worker.providers.formats.wrappers import inside
from threadline.model import Action, Attachment, Relation, Tokens
from threadline.text import one_line

EVENTS = "events.jsonl"
_COUNTS = ("inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens")
_NOT_A_PERSON = ("skill-", "agent-", "system", "autopilot", "hook")
_TRUSTED = re.compile(r"Folder (.+) has been added to trusted folders\.")
_BOOKKEEPING = (
    *(
        "assistant.turn_",
        "assistant.intent",
        "assistant.usage",
        "hook.",
        "subagent.",
        "system.message",
        "permission.",
    ),
    *(
        "session.compaction_start",
        "session.truncation",
        "session.usage_",
        "session.permissions_",
        "session.mode_",
    ),
    *(
        "session.plan_",
        "session.workspace_",
        "session.idle",
        "session.handoff",
        "session.import_",
        "skill.invoked",
    ),
    *("tool.execution_p", "external_tool."),
)


class _Run(Struct):
    """What was counted since the program was last started."""

    replies: int = 0
    outputs: dict[str, int] = field(default_factory=dict)
    """By model."""
    metered: bool = False
    """Each request has a record of its own, so nothing else is counted."""


class _State(Struct):
    run: _Run = field(default_factory=_Run)
    by_model: dict[str, list[int]] = field(default_factory=dict)
    """Each model's requests and `_COUNTS` at the last shutdown."""
    tasks: dict[str, tuple[str, str]] = field(default_factory=dict)
    """For each delegating call: the session that made it, and its prompt."""
    agents: dict[str, str] = field(default_factory=dict)
    """The call that started each sub-agent."""
    thought: int = 0


class Events:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._state = reading, reading.state(_State)
        self._main = self._log = reading.session(reading.source.native_id)
        self._speaker = reading.source.native_id

    def read(self) -> None:
        self._reading.records(EVENTS, self._add)

    def _add(self, event: Json) -> None:
        kind = as_text(event.get("type"))
        key = as_text(event.get("id"))
        data = as_object(event.get("data"))
        at = as_time(event.get("timestamp"))
        if kind == "subagent.started":
            call_id = as_text(data.get("toolCallId"))
            self._state.agents[as_text(event.get("agentId")) or call_id] = call_id
            self._enter(call_id, at).facts.agent_type = as_text(data.get("agentName"))
            return
        self._enter(
            as_text(data.get("parentToolCallId"))
            or self._state.agents.get(event.get("agentId", ""), ""),
            at,
        )
        if kind.startswith("session."):
            self._add_session_event(kind, key, data)
        else:
            self._add_dialogue(kind, key, data)

    def _enter(self, call_id: str, at: int | None) -> SessionLog:
        """Switch to the log of the session that an event belongs to.

        A sub-agent's events stand among its parent's, marked with the call that started it.
        """
        main_id = self._reading.source.native_id
        self._speaker = f"{call_id}-{main_id[:8]}" if call_id else main_id
        self._log = log = self._reading.session(self._speaker)
        log.at = at
        if call_id and not log.facts.relation:
            log.facts.parent, prompt = self._state.tasks.get(call_id, (main_id, ""))
            log.facts.relation, log.facts.parent_call_id = Relation.SUBAGENT, call_id
            log.facts.branch = self._main.facts.branch
            log.work_in(self._main.facts.cwd)
            log.prompt(f"{call_id}:task", prompt)
        return log

    def _add_dialogue(self, kind: str, key: str, data: Json) -> None:
        log = self._log
        if kind == "user.message":
            self._add_request(key, data)
        elif kind == "assistant.message":
            self._add_reply(key, data)
        elif kind == "assistant.reasoning":
            self._add_thought(key, data.get("content"))
        elif kind in ("tool.execution_start", "tool.user_requested"):
            self._add_call(data, data.get("toolName"))
        elif kind == "tool.execution_complete":
            self._add_result(data)
        elif kind == "system.notification":
            log.injected(key, as_text(data.get("content")))
        elif kind == "hook.end":
            log.injected(key, as_text(as_object(data.get("output")).get("additionalContext")))
        elif kind == "abort":
            log.notice(key, f"Aborted: {as_text(data.get('reason')) or 'no reason given'}")
        elif not kind.startswith(_BOOKKEEPING):
            self._reading.unknown(kind)

    def _add_session_event(self, kind: str, key: str, data: Json) -> None:
        log, facts = self._log, self._log.facts
        if kind in ("session.start", "session.resume", "session.context_changed"):
            context = as_object(data.get("context")) or data
            worktrees.work_in(log, as_text(context.get("cwd")))
            facts.branch = as_text(context.get("branch")) or facts.branch
            facts.created_at = facts.created_at or as_time(data.get("startTime")) or 0
            self._use_model(data.get("selectedModel"))
            if kind != "session.context_changed":
                self._state.run = _Run()
        elif kind in ("session.model_change", "session.auto_mode_resolved"):
            self._use_model(data.get("newModel") or data.get("chosenModel"))
        elif kind == "session.title_changed":
            facts.title = as_text(data.get("title"))
        elif kind == "session.compaction_complete":
            if data.get("success") is not False:
                before = as_integer(data.get("preCompactionTokens"))
                log.compaction(key, as_text(data.get("summaryContent")), tokens_before=before)
        elif kind in ("session.error", "session.warning", "session.task_complete"):
            log.notice(key, as_text(data.get("message") or data.get("summary")))
        elif kind == "session.info":
            # The only trace of the folder in old logs.
            if not facts.cwd and (trusted := _TRUSTED.fullmatch(as_text(data.get("message")))):
                log.work_in(trusted[1])
        elif kind == "session.usage_record":
            self._add_usage(key, as_object(data.get("usage")))
        elif kind == "session.shutdown":
            self._add_totals(key, as_object(data.get("modelMetrics")))
        elif not kind.startswith(_BOOKKEEPING):
            self._reading.unknown(kind)

    def _use_model(self, model: object) -> None:
        if model != "auto":
            self._log.facts.model = as_text(model) or self._log.facts.model

    def _add_request(self, key: str, data: Json) -> None:
        log, text, files = self._log, as_text(data.get("content")), _attachments(data)
        if as_text(data.get("source")).startswith(_NOT_A_PERSON) or data.get(
            "isAutopilotContinuation"
        ):
            log.injected(key, text, files)
            return
        if text != self._state.tasks.get(log.facts.parent_call_id, ("", None))[1]:
            log.landmark(key, log.at, text)
            log.prompt(key, text, files)
        sent = as_text(data.get("transformedContent"))
        log.injected(key, inside(sent.replace(text, "", 1), "current_datetime")[1])

    def _add_reply(self, key: str, data: Json) -> None:
        log, run = self._log, self._state.run
        self._use_model(data.get("model"))
        self._add_thought(key, data.get("reasoningText"))
        log.reply(key, as_text(data.get("content")))
        for request in as_objects(data.get("toolRequests")):
            self._add_call(request, request.get("name"))
        run.replies += 1
        if not run.metered and (output := as_count(data.get("outputTokens"))):
            run.outputs[log.facts.model] = run.outputs.get(log.facts.model, 0) + output
            log.usage(key, Tokens(output=output))

    def _add_thought(self, key: str, text: object) -> None:
        # Some versions write it as an event and again in the reply.
        if as_text(text) and fingerprint(text) != self._state.thought:
            self._state.thought = fingerprint(text)
            self._log.thinking(key, as_text(text))

    def _add_call(self, data: Json, name: object) -> None:
        """Add a call once. A call is in the reply and again when it starts, in either order."""
        log, call_id = self._log, call_id_of(data)
        if log.called(call_id)[0]:
            return
        calls.add_call(log, call_id, name, data.get("arguments"))
        if log.called(call_id)[1] == Action.DELEGATE:
            prompt = as_text(as_object(embedded_json(data.get("arguments"))).get("prompt"))
            self._state.tasks[call_id] = (self._speaker, prompt)

    def _add_result(self, data: Json) -> None:
        call_id, result, error = call_id_of(data), data.get("result"), data.get("error")
        said = [as_object(result).get("content") if isinstance(result, dict) else result]
        changed = as_objects(data.get("fileEdits"))
        diff = tools.hunks(as_object(result).get("detailedContent"))
        calls.add_result(
            self._log,
            call_id,
            calls.output_text([*said, as_object(error).get("message") or error]),
            as_integer(as_object(data.get("shellExecution")).get("exitCode")),
            data.get("success") is False,
            tools.applied_edit(changed[0].get("path"), diff) if len(changed) == 1 else [],
            outcome=calls.stop_of(as_object(error).get("code")),
        )

    def _add_usage(self, key: str, usage: Json) -> None:
        self._state.run.metered = True
        facts = self._log.facts
        model, facts.model = facts.model, as_text(usage.get("model")) or facts.model
        self._log.usage(key, messages.tokens_in(usage, _COUNTS, sent_includes_cache=True))
        facts.model = model

    def _add_totals(self, key: str, by_model: Json) -> None:
        """Count what the replies did not, under the model that spent it."""
        state, run = self._state, self._state.run
        totals = {model: _figures(as_object(metrics)) for model, metrics in by_model.items()}
        spent = _of_this_run(totals, state.by_model, run.replies)
        state.by_model, state.run = totals, _Run()
        if run.metered:
            return
        # A reply may not name its model, so only the sum says how much output is still uncounted.
        uncounted = sum(figures[-1] for figures in spent.values()) - sum(run.outputs.values())
        for model, figures in spent.items():
            tokens = _tokens(figures[1:])
            tokens.output = max(min(tokens.output - run.outputs.get(model, 0), uncounted), 0)
            uncounted -= tokens.output
            self._log.usage(f"{key}:{model}", tokens, model=model, is_total=True)


def _figures(metrics: Json) -> list[int]:
    usage = as_object(metrics.get("usage"))
    requests = as_count(as_object(metrics.get("requests")).get("count"))
    return [requests, *(as_count(usage.get(name)) for name in _COUNTS)]


def _of_this_run(
    totals: dict[str, list[int]], before: dict[str, list[int]], replies: int
) -> dict[str, list[int]]:
    """Some versions total one run and others every run so far."""
    if before.keys() - totals.keys():
        return totals
    added = dict(totals)
    for model, earlier in before.items():
        added[model] = [now - then for now, then in zip(totals[model], earlier, strict=True)]
        if min(added[model]) < 0:
            return totals
    return min(added, totals, key=lambda one: abs(sum(row[0] for row in one.values()) - replies))


def _tokens(counts: list[int]) -> Tokens:
    sent, cache_read, cache_write, output = counts
    return messages.tokens(sent, cache_read, cache_write, output, sent_includes_cache=True)


def _attachments(data: Json) -> list[Attachment]:
    return [
        Attachment(
            one_line(as_text(file.get("mimeType") or file.get("type"))),
            one_line(as_text(file.get("path") or file.get("displayName"))),
        )
        for file in as_objects(data.get("attachments"))
    ]
