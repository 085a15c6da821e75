"""Where a provider writes one session's events."""

import json
import ntpath
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import Struct, field

from ingest_worker.provider_kit import outcomes, questions, refusals, speakers
from ingest_worker.provider_kit.batch import (
    Abandoned,
    Added,
    Amended,
    Change,
    Delegated,
    Facts,
    Orchestrated,
    Used,
    fingerprint,
)
from ingest_worker.provider_kit.json_values import shallow
from ingest_worker.provider_kit.questions import Answer, Question
from threadline import markers
from threadline.model import (
    Action,
    Attachment,
    Body,
    Compaction,
    Edit,
    Kind,
    Origin,
    Outcome,
    Relation,
    ReplyTo,
    Todo,
    Tokens,
    Tool,
)
from threadline.redaction import is_named_secret
from threadline.redaction.scrubbed import without_filler
from threadline.store.bodies import pack_body
from threadline.store.workflows import Workflow, merged
from threadline.text import clean

_CALLS_REMEMBERED = 256
# Any command may quote history, except those that only look after the archive and the installation.
_ASKS_THREADLINE = re.compile(
    r"(?:cd [^\n;&|]+&& *)?(?:\w+=\S* +)*(?:\S*/)?threadline (?:--home[ =]\S+ |--no-daemon )*"
    r"(?!(?:scan|import|forget|db|doctor|verify|integrate|skill|semantic|serve"
    r"|services)\b)[a-z](?:[^\n;&]|2>&1)*"
)
_MODEL_KINDS = (Kind.ASSISTANT, Kind.THINKING, Kind.TOOL_CALL)


class _Waiting(Struct, omit_defaults=True):
    """What a result needs to know of its call."""

    command: str = ""
    paths: list[str] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)


class LogState(Struct):
    """The part of a log that an append resumes from."""

    facts: Facts = field(default_factory=Facts)
    turn: int = 0
    cwd: str = ""
    landmark: int | None = None
    calls: dict[str, tuple[str, Action]] = field(default_factory=dict)
    proposed: dict[str, list[Edit]] = field(default_factory=dict)
    """The edits of the calls that have no result yet."""
    echoing: set[str] = field(default_factory=set)
    """The calls to threadline itself that have no result yet."""
    spoke: bool = False
    waiting: dict[str, _Waiting] = field(default_factory=dict)


class SessionLog:
    """Collects one session's events and facts during a read.

    Set `at`, `inherited` and `abandoned` for each record, then add its events.

    A key finds an event again when its file is read anew, so use the agent's own id for the record.
    Where it has none, pass "" and the text serves; a position would not survive a file cut at its
    head. Keys may repeat: the n-th event with a key is the n-th stored one.
    """

    def __init__(self, provider: str, state: LogState) -> None:
        self._provider = provider
        self._state = state
        self._changes: list[Change] = []
        self.facts = state.facts
        self.at: int | None = None
        self.inherited = self.abandoned = False
        self.visited: set[str] = set()
        """The folders worked in during this read or, while none is known, the files that were
        touched.
        """

    @property
    def turn(self) -> int:
        return self._state.turn

    @turn.setter
    def turn(self, number: int) -> None:
        self._state.turn = number

    def work_in(self, cwd: str) -> None:
        """Record the folder that the session works in.

        Relative paths resolve against the latest folder. The first is the session's.
        """
        self._state.cwd = cwd or self._state.cwd
        self.facts.cwd = self.facts.cwd or cwd
        self.visited.add(cwd)
        if cwd and clean(cwd) not in self.facts.visited:
            self.facts.visited.append(clean(cwd))

    def landmark(self, *parts: object) -> None:
        """Give the next event an id that survives copying.

        Sessions that share one share history.
        """
        self._state.landmark = fingerprint(self._provider, *parts)

    def message(
        self,
        key: str,
        kind: Kind,
        origin: Origin,
        text: str,
        attachments: Sequence[Attachment] = (),
    ) -> None:
        if kind in (Kind.USER, Kind.SYSTEM) and (
            marked := markers.find(text, origin == Origin.HUMAN)
        ):
            self.facts.handoff = marked.handoff or self.facts.handoff
            self.facts.handed_from = self.facts.handed_from or marked.session
            if marked.ours:
                self._add(
                    fingerprint(key or text, "ours"),
                    kind,
                    Origin.INJECTED,
                    Body(clean(marked.ours), echo=True),
                )
            text = marked.rest
        if kind == Kind.USER and origin != Origin.INJECTED:
            spoken = speakers.separate(text)
            if spoken.context:
                self._add(
                    fingerprint(key or text, "wrapper"),
                    kind,
                    Origin.INJECTED,
                    Body(clean(spoken.context)),
                )
            # With a key made from the text, the whole of it still serves, so that the event keeps
            # its place.
            key, text = key or kind + text, spoken.words
            origin = Origin.AGENT if spoken.is_relayed else origin
        if text.strip() or attachments:
            self._add(
                fingerprint(key or kind + text),
                kind,
                origin,
                Body(clean(text), attachments=list(attachments)),
            )

    def prompt(self, key: str, text: str, attachments: Sequence[Attachment] = ()) -> None:
        """What a person typed, or in a sub-agent what its parent asked."""
        origin = Origin.AGENT if self.facts.relation == Relation.SUBAGENT else Origin.HUMAN
        self.message(key, Kind.USER, origin, text, attachments)

    def injected(self, key: str, text: str, attachments: Sequence[Attachment] = ()) -> None:
        """What the program sent in the user's name."""
        self.message(key and f"{key}:context", Kind.USER, Origin.INJECTED, text, attachments)

    def reply(self, key: str, text: str, attachments: Sequence[Attachment] = ()) -> None:
        self.message(key, Kind.ASSISTANT, Origin.AGENT, text, attachments)

    def thinking(self, key: str, text: str) -> None:
        self.message(key and f"{key}:thinking", Kind.THINKING, Origin.AGENT, text)

    def notice(self, key: str, text: str) -> None:
        """What the program itself said, such as an API error."""
        self.message(key and f"{key}:notice", Kind.SYSTEM, Origin.INJECTED, text)

    def compaction(
        self, key: str, summary: str, trigger: str = "", tokens_before: int | None = None
    ) -> None:
        body = Body(clean(summary), compaction=Compaction(clean(trigger), tokens_before))
        self._add(fingerprint(key or summary), Kind.COMPACTION, Origin.AGENT, body)

    def call(
        self,
        call_id: str,
        name: str,
        action: Action,
        arguments: Any,
        command: str = "",
        paths: Iterable[str] = (),
        todos: Iterable[Todo] = (),
        edits: Iterable[Edit] = (),
    ) -> None:
        """`edits` are what the call asks for.

        They go on its result, if that succeeds and names none.
        """
        arguments = shallow(arguments)
        tool = Tool(clean(name), call_id, action, arguments, clean(command))
        tool.paths = list(dict.fromkeys(self.absolute(path) for path in paths if path))
        if not self.facts.cwd:
            self.visited.update(tool.paths)
        tool.todos = [Todo(clean(todo.text), clean(todo.status)) for todo in todos]
        text = "\n".join(filter(None, [command, *readable_lines(arguments, omit=command)]))
        calls, proposed = self._state.calls, self._state.proposed
        if edits := self._tidy(edits):
            proposed[call_id] = edits
        calls.pop(call_id, None)
        calls[call_id] = (tool.name, action)
        self._state.waiting[call_id] = _Waiting(
            tool.command, tool.paths, questions.asked(name, arguments)
        )
        if len(calls) > _CALLS_REMEMBERED:
            oldest = next(iter(calls))
            del calls[oldest]
            proposed.pop(oldest, None)
            self._state.waiting.pop(oldest, None)
        asks_us = (
            "threadline" in name
            or _ASKS_THREADLINE.fullmatch(command.strip())
            or markers.names_file(text)
        )
        body = Body(clean(text), tool, echo=bool(asks_us))
        if body.echo:
            self._state.echoing.add(call_id)
        added = self._add(fingerprint("call", call_id), Kind.TOOL_CALL, Origin.AGENT, body)
        added.action, added.paths, added.tool = action, tool.paths, tool.name

    def called(self, call_id: str) -> tuple[str, Action]:
        """The name and action of a recent call."""
        return self._state.calls.get(call_id, ("", Action.OTHER))

    def result(
        self,
        call_id: str,
        text: str,
        exit_code: int | None = None,
        is_error: bool = False,
        edits: Iterable[Edit] = (),
        attachments: Sequence[Attachment] = (),
        outcome: Outcome | None = None,
        answers: Sequence[Answer] = (),
        line: str | None = None,
        continues: str = "",
    ) -> Outcome:
        """Add a result, and after it whatever the person said within it.

        Give `outcome` and `answers` where the record has fields for them; see `outcomes.judge`. A
        call that is no shell call but reports on a command gives that `line`, and in `continues`
        the call that started it.
        """
        name, action = self.called(call_id)
        call, text = self._state.waiting.pop(call_id, _Waiting()), clean(text)
        tool = Tool(
            name, call_id, action, exit_code=exit_code, is_error=is_error or bool(exit_code)
        )
        if line is None and action == Action.SHELL:
            line = call.command
        tool.outcome, tool.continues = outcomes.judge(tool, text, line, outcome), continues
        stopped = tool.outcome in (Outcome.REFUSED, Outcome.INTERRUPTED)
        proposed = self._state.proposed.pop(call_id, [])
        tool.edits = self._tidy(edits) or ([] if tool.is_error or stopped else proposed)
        if not answers and tool.outcome == Outcome.REFUSED:
            answers = [Answer(refusals.feedback_in(text))]
        elif not answers and call.questions and tool.outcome == Outcome.PASSED:
            answers = questions.answers_in(text, call.questions)
        answers = [answer for answer in answers if answer.words.strip()]
        echo = bool(answers) or call_id in self._state.echoing or markers.opens_handoff(text)
        self._state.echoing.discard(call_id)
        body = Body(text, tool, list(attachments), echo=echo)
        added = self._add(fingerprint("result", call_id), Kind.TOOL_RESULT, Origin.AGENT, body)
        added.failed, added.stopped = tool.outcome == Outcome.FAILED, stopped
        added.call_key = fingerprint("call", call_id)
        for number, answer in enumerate(answers):
            reply_to = ReplyTo(call_id, name, clean(answer.question))
            if not answer.question:
                reply_to.refused = call.command or " ".join([name, *call.paths])
            body = Body(clean(answer.words), reply_to=reply_to)
            self._add(
                fingerprint("answer", call_id, number), Kind.USER, Origin.HUMAN, body
            ).call_key = added.call_key
        return tool.outcome

    def asked(self, call_id: str) -> list[Question]:
        """The questions that a call puts to the person, until it has its result."""
        return self._state.waiting.get(call_id, _Waiting()).questions

    def amend(self, key: str, origin: Origin | None = None, text: str | None = None) -> None:
        self._changes.append(Amended(fingerprint(key), origin, text and clean(text)))

    def amend_result(
        self,
        call_id: str,
        text: str | None = None,
        exit_code: int | None = None,
        edits: Iterable[Edit] = (),
        outcome: Outcome | None = None,
    ) -> None:
        key, call_key = fingerprint("result", call_id), fingerprint("call", call_id)
        text = text and clean(text)
        self._changes.append(
            Amended(
                key, None, text, exit_code, self._tidy(edits) or None, call_key, outcome=outcome
            )
        )

    def amend_call(self, call_id: str, read_paths: Iterable[str]) -> None:
        """Name the files that a command turned out to read."""
        if paths := [self.absolute(path) for path in read_paths if path]:
            self._changes.append(Amended(fingerprint("call", call_id), read_paths=paths))

    def usage(
        self,
        reply_id: str,
        tokens: Tokens,
        usd: float | None = None,
        hour_cache_write: int = 0,
        model: str = "",
        is_total: bool = False,
    ) -> None:
        """Record the tokens of a reply.

        Call after the reply's events. A reply that is reported again counts once, at its largest.

        `usd` is a cost that the agent recorded. `model` is for a request that went to another than
        the session's. `is_total` is for a sum of requests, whose size takes no long-context price.
        """
        model = clean(model or self.facts.model)
        reply = fingerprint(reply_id)
        self._changes.append(
            Used(reply, self.at, model, tokens, self.inherited, hour_cache_write, usd, is_total)
        )

    def abandon(self, turns: Iterable[int], abandoned: bool = True) -> None:
        if turns := sorted(turns):
            self._changes.append(Abandoned(turns, abandoned))

    def delegated(self, child_native_id: str, call_id: str) -> None:
        self._changes.append(Delegated(child_native_id, call_id))

    def workflow(self, run: str, news: Workflow) -> None:
        """Tell of a workflow run. Fields that are left empty keep what was told before."""
        last = self._changes[-1] if self._changes else None
        if isinstance(last, Orchestrated) and last.run == run:
            last.news = merged(last.news, news)
        else:
            self._changes.append(Orchestrated(run, news))

    def absolute(self, path: str, within: str = "") -> str:
        # The session's own system decides the spelling, not the one that reads it.
        cwd = self._state.cwd
        flavour = ntpath if ntpath.splitdrive(cwd or path)[0] else posixpath
        return clean(flavour.normpath(flavour.join(cwd, within, path)))

    def take_changes(self) -> list[Change]:
        changes, self._changes = self._changes, []
        return changes

    def _tidy(self, edits: Iterable[Edit]) -> list[Edit]:
        return [Edit(self.absolute(edit.path), edit.change, clean(edit.diff)) for edit in edits]

    def _add(self, key: int, kind: Kind, origin: Origin, body: Body) -> Added:
        try:
            packed = pack_body(body)
        except OverflowError:  # JSON has integers that msgpack has not.
            assert body.tool
            body.tool.input = json.dumps(body.tool.input, ensure_ascii=False)
            packed = pack_body(body)
        model = clean(self.facts.model) if kind in _MODEL_KINDS else ""
        digest = text_digest(kind, body.text)
        added = Added(
            key,
            digest,
            self.turn,
            self.at,
            kind,
            origin,
            model,
            False,
            self.inherited,
            self.abandoned,
            packed,
        )
        self._state.spoke = True
        added.landmark, self._state.landmark = self._state.landmark, None
        self._changes.append(added)
        return added


def text_digest(kind: str, text: str) -> int:
    """Tells copies of an event from other events."""
    return fingerprint(kind, without_filler(text))


def readable_lines(value: Any, omit: str = "", name: str = "") -> Iterator[str]:
    """A JSON value as lines to read and search, without JSON's escapes."""
    if isinstance(value, dict):
        for key, item in value.items():
            if not (omit and key in ("command", "cmd")):
                yield from readable_lines(item, omit, key)
    elif isinstance(value, list):
        for item in value:
            yield from readable_lines(item, omit, name)
    elif value not in (None, "", omit) and value is not False:
        # Without its quotes, a password would be taken for a variable's name and not be masked.
        value = json.dumps(value, ensure_ascii=False) if is_named_secret(name, value) else value
        yield f"{name}: {value}" if name else str(value)
