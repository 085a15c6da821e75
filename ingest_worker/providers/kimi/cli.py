"""kimi-cli: the messages are in its context files, and their times and tokens in another file."""

import re
from collections import deque
from dataclasses import dataclass, field
from itertools import takewhile

from ingest_worker.provider_kit.json_values import Json, as_object, as_text, as_time
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.providers.formats import content, messages
from ingest_worker.providers.kimi.common import ABOUT, STATE, WIRE
from ingest_worker.providers.kimi.messages import add_tool_message, split_user, summary_in
from threadline.model import Relation

CONTEXT = "context.jsonl"
CONTEXT_NAME = re.compile(r"context(?:_(\d+))?\.jsonl")
_OPENING_COMPARED = 60


@dataclass
class _Said:
    message: Json
    abandoned: bool = False


@dataclass
class _Step:
    at: int | None
    usage: Json = field(default_factory=dict)


@dataclass
class _Turn:
    opening: str = ""
    at: int | None = None
    steps: deque[_Step] = field(default_factory=deque)
    result_times: dict[str, int | None] = field(default_factory=dict)


class CliSession:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._log = reading, reading.session(reading.source.native_id)
        self._turns = deque([_Turn()])
        """The wire's turns, from the one that the messages have reached."""

    def read(self) -> None:
        reading, log = self._reading, self._log
        numbers = {
            name: found[1] for name in reading.names() if (found := CONTEXT_NAME.fullmatch(name))
        }
        names = sorted(numbers, key=lambda name: float(numbers[name] or "inf"))
        history = _history([reading.all_records(name) for name in names])
        about, meta = reading.document(ABOUT), as_object(reading.document("meta.json"))
        log.work_in(about["cwd"])
        log.facts.title = as_text(
            as_object(reading.document(STATE)).get("custom_title") or meta.get("description")
        )
        if "parent" in about:
            log.facts.parent, log.facts.relation = about["parent"], Relation.SUBAGENT
            log.facts.agent_type = as_text(meta.get("subagent_type"))
        if history:
            reading.each(
                WIRE, reading.all_records(WIRE) if WIRE in reading.names() else [], self._note_wire
            )
            reading.each(names[-1], history, self._add)
            self._pass_turns(len(self._turns))

    def _note_wire(self, record: Json) -> None:
        message = as_object(record.get("message"))
        at = as_time(record.get("timestamp"))
        turn = self._turns[-1]
        payload = as_object(message.get("payload"))
        match message.get("type"):
            case "TurnBegin" | "SteerInput":
                self._turns.append(
                    _Turn(_opening(split_user({"content": payload.get("user_input")})[1]), at)
                )
            case "StepBegin":
                turn.steps.append(_Step(at))
            case "StatusUpdate" if usage := as_object(payload.get("token_usage")):
                if not turn.steps or turn.steps[-1].usage:
                    turn.steps.append(_Step(at))
                turn.steps[-1].at, turn.steps[-1].usage = at, usage
            case "ToolResult":
                turn.result_times[as_text(payload.get("tool_call_id"))] = at

    def _add(self, said: _Said) -> None:
        log, message, role = self._log, said.message, said.message.get("role")
        log.abandoned = said.abandoned
        if (summary := summary_in(message)) is not None:
            log.compaction("", summary)
        elif role == "user":
            (injected, typed) = split_user(message)
            attachments = content.attachments(message.get("content"))
            if typed or attachments:
                self._reach(typed)
                log.prompt("", typed, attachments)
            log.injected("", injected)
        elif role == "assistant":
            steps = self._turns[0].steps
            step = steps.popleft() if steps else _Step(log.at)
            log.at = step.at
            for kind in messages.add_chat_reply(log, "", message):
                self._reading.unknown(f"block {kind}")
            self._spend(step)
        elif role == "tool":
            log.at = self._turns[0].result_times.get(as_text(message.get("tool_call_id"))) or log.at
            add_tool_message(log, log.facts.parent or self._reading.source.native_id, message)
        elif role != "system":
            self._reading.unknown(role)

    def _reach(self, prompt: str) -> None:
        """Move on to the wire's turn for a prompt. The wire also has turns for slash commands."""
        opening = _opening(prompt)
        if ahead := next(
            (n for n, turn in enumerate(self._turns) if n and turn.opening == opening), 0
        ):
            self._pass_turns(ahead)
            self._log.at = self._turns[0].at
            self._log.landmark(
                self._log.at, opening
            )  # A fork copies both files and does not name its original.

    def _pass_turns(self, count: int) -> None:
        for _ in range(count):
            for step in self._turns.popleft().steps:
                self._log.at = step.at
                self._spend(step)

    def _spend(self, step: _Step) -> None:
        if step.usage:
            names = ("input_other", "input_cache_read", "input_cache_creation", "output")
            sent, read, written, output = map(step.usage.get, names)
            self._log.usage(f"{step.at}:{sent}", messages.tokens(sent, read, written, output))


def _opening(text: str) -> str:
    return text.strip()[:_OPENING_COMPARED]


def _history(files: list[list[Json]]) -> list[_Said]:
    """Each message once. A rewind starts a file with what it keeps, and a compaction repeats the
    latest messages.
    """
    history: list[_Said] = []
    context: list[_Said] = []
    for records in files:
        said = [
            _Said(record) for record in records if not as_text(record.get("role")).startswith("_")
        ]
        pairs = zip(context, said, strict=False)
        if kept := len(list(takewhile(lambda pair: pair[0].message == pair[1].message, pairs))):
            for undone in context[kept:]:
                undone.abandoned = True
            history += said[kept:]
            context = context[:kept] + said[kept:]
        elif said and summary_in(said[0].message) is not None:
            longest = min(len(context), len(said) - 1)
            repeated = next(
                (n for n in range(longest, 0, -1) if context[-n:] == said[1 : n + 1]), 0
            )
            history += [said[0], *said[repeated + 1 :]]
            context = [said[0], *context[len(context) - repeated :], *said[repeated + 1 :]]
        else:
            history += said
            context = said
    return history
