"""Where a provider writes one session's events."""

import json
import ntpath
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import Struct, field

from ingest_worker.batch import Abandoned, Added, Amended, Change, Delegated, Facts, Used, fingerprint
from threadline.model import Action, Attachment, Body, Compaction, Edit, Kind, Origin, Todo, Tokens, Tool
from threadline.store.blobs import pack_body
from threadline.text import clean

_CALLS_REMEMBERED = 256
_MODEL_KINDS = (Kind.ASSISTANT, Kind.THINKING, Kind.TOOL_CALL)


class LogState(Struct):
    """The part of a log that an append resumes from."""

    facts: Facts = field(default_factory=Facts)
    turn: int = 0
    cwd: str = ""
    landmark: int | None = None
    calls: dict[str, tuple[str, Action]] = field(default_factory=dict)


class SessionLog:
    """Set `at`, `turn` and `inherited` for each record, then add its events.

    A key finds an event again when its file is read anew, so derive it from what the agent wrote,
    not from the parsed text. Keys may repeat: the n-th event with a key is the n-th stored one.
    """

    def __init__(self, provider: str, state: LogState) -> None:
        self._provider = provider
        self._state = state
        self._changes: list[Change] = []
        self.facts = state.facts
        self.at: int | None = None
        self.inherited = False

    @property
    def turn(self) -> int:
        return self._state.turn

    @turn.setter
    def turn(self, number: int) -> None:
        self._state.turn = number

    def work_in(self, cwd: str) -> None:
        """Relative paths resolve against the latest folder. The first is the session's."""
        self._state.cwd = cwd or self._state.cwd
        self.facts.cwd = self.facts.cwd or cwd

    def landmark(self, *parts: object) -> None:
        """Give the next event an id that survives copying. Sessions that share one share history."""
        self._state.landmark = fingerprint(self._provider, *parts)

    def message(self, key: str, kind: Kind, origin: Origin, text: str, attachments: Sequence[Attachment] = ()) -> None:
        if text.strip() or attachments:
            self._add(fingerprint(key), kind, origin, Body(clean(text), attachments=list(attachments)))

    def compaction(self, key: str, summary: str, trigger: str = "", tokens_before: int | None = None) -> None:
        body = Body(clean(summary), compaction=Compaction(clean(trigger), tokens_before))
        self._add(fingerprint(key), Kind.COMPACTION, Origin.AGENT, body)

    def call(
        self,
        call_id: str,
        name: str,
        action: Action,
        arguments: Any,
        command: str = "",
        paths: Iterable[str] = (),
        todos: Iterable[Todo] = (),
    ) -> None:
        tool = Tool(clean(name), call_id, action, arguments, clean(command))
        tool.paths = list(dict.fromkeys(self.absolute(path) for path in paths if path))
        tool.todos = [Todo(clean(todo.text), clean(todo.status)) for todo in todos]
        text = "\n".join(filter(None, [command, *_flatten(arguments, omit=command)]))
        calls = self._state.calls
        calls.pop(call_id, None)
        calls[call_id] = (tool.name, action)
        if len(calls) > _CALLS_REMEMBERED:
            del calls[next(iter(calls))]
        added = self._add(fingerprint("call", call_id), Kind.TOOL_CALL, Origin.AGENT, Body(clean(text), tool))
        added.action, added.paths = action, tool.paths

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
    ) -> None:
        name, action = self.called(call_id)
        tool = Tool(name, call_id, action, exit_code=exit_code, is_error=is_error or bool(exit_code))
        tool.edits = self._tidy(edits)
        body = Body(clean(text), tool, list(attachments))
        added = self._add(fingerprint("result", call_id), Kind.TOOL_RESULT, Origin.AGENT, body)
        added.failed, added.call_key = tool.is_error, fingerprint("call", call_id)

    def amend(self, key: str, origin: Origin | None = None, text: str | None = None) -> None:
        self._changes.append(Amended(fingerprint(key), origin, text and clean(text)))

    def amend_result(
        self, call_id: str, text: str | None = None, exit_code: int | None = None, edits: Iterable[Edit] = ()
    ) -> None:
        key, call_key = fingerprint("result", call_id), fingerprint("call", call_id)
        text = text and clean(text)
        self._changes.append(Amended(key, None, text, exit_code, self._tidy(edits) or None, call_key))

    def amend_call(self, call_id: str, read_paths: Iterable[str]) -> None:
        """Name the files that a command turned out to read."""
        if paths := [self.absolute(path) for path in read_paths if path]:
            self._changes.append(Amended(fingerprint("call", call_id), read_paths=paths))

    def usage(self, reply_id: str, tokens: Tokens) -> None:
        """Call after the reply's events. A reply that is reported again counts once, at its largest."""
        self._changes.append(Used(fingerprint(reply_id), self.at, clean(self.facts.model), tokens))

    def abandon(self, turns: Iterable[int], abandoned: bool = True) -> None:
        if turns := sorted(turns):
            self._changes.append(Abandoned(turns, abandoned))

    def delegated(self, child_native_id: str, call_id: str) -> None:
        self._changes.append(Delegated(child_native_id, call_id))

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
        added = Added(key, digest, self.turn, self.at, kind, origin, model, False, self.inherited, packed)
        added.landmark, self._state.landmark = self._state.landmark, None
        self._changes.append(added)
        return added


def text_digest(kind: str, text: str) -> int:
    """Tells copies of an event from other events. The two ends of a long text are enough for that."""
    return fingerprint(kind, len(text), text[:512], text[512:][-512:])


def _flatten(value: Any, omit: str, name: str = "") -> Iterator[str]:
    """A call's arguments as lines to read and search, without JSON's escapes."""
    if isinstance(value, dict):
        for key, item in value.items():
            if not (omit and key in ("command", "cmd")):
                yield from _flatten(item, omit, key)
    elif isinstance(value, list):
        for item in value:
            yield from _flatten(item, omit, name)
    elif value not in (None, "", omit) and value is not False:
        yield f"{name}: {value}" if name else str(value)
