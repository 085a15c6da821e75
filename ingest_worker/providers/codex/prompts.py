"""Tells what a person typed from what Codex sent to the model under the same role."""

import re

from msgspec import Struct, field

from ingest_worker.provider_kit import speakers
from ingest_worker.provider_kit.json_values import Json, as_list, as_object, as_text
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.providers.formats import content
from ingest_worker.providers.formats.turns import TurnTree
from threadline.model import Kind, Origin, Relation

_INJECTED = re.compile(
    r"\s*(# AGENTS\.md|<(environment_context|user_instructions|INSTRUCTIONS|skill|turn_aborted"
    r"|subagent_notification"
    r"|recommended_plugins|goal_context|codex_internal_context|permissions instructions"
    r"|user_shell_command"
    r"|hook_prompt|user_action)\b)"
)
_IMAGE_FRAME = re.compile(r"<image( [^>]*)?>|</image>")
_CWD = re.compile(
    r"<environment_context>.*?(?:<cwd>|Current working directory: )([^<\n]+)", re.DOTALL
)
# An editor lists files, selections and pages under headings of their own, and then the request
# under this one.
_REQUEST_HEADING = re.compile(r"^## My request( for Codex)?:", re.MULTILINE)
_OPENS_WITH_CONTEXT = re.compile(r"\s*(?:#{1,2} [^\n]{1,200}:[ \t\r]*\n|<[\w-]+[ >]|\Z)")
_COMPARED = 200
_WAITING_KEPT = 16


class PromptState(Struct):
    turn_id: str = ""
    shows_prompts: bool = False
    """The file repeats each typed prompt as an event, so a message without one was not typed."""
    shown: str | None = None
    """An event that came before its message."""
    waiting: dict[str, tuple[str, bool]] = field(default_factory=dict)
    """Messages with no event yet: their opening words, and whether they are taken for typed."""
    relayed: str = ""
    """The last message that another agent sent in the user's name."""
    is_internal: bool = False
    """Codex itself writes this thread's prompts."""


class Prompts:
    def __init__(self, log: SessionLog, state: PromptState, turns: TurnTree) -> None:
        self._log, self._state, self._turns = log, state, turns

    def message(self, key: str, item: Json) -> None:
        log, state, blocks = self._log, self._state, content.blocks(item.get("content"))
        labels = as_list(
            as_object(item.get("internal_chat_message_metadata_passthrough")).get(
                "content_item_kinds"
            )
        )
        labelled = len(labels) == len(blocks) and "unknown" not in labels
        from_user = item.get("role") == "user"
        injected: list[str] = []
        candidates: list[str] = []
        for block, label in zip(
            blocks, map(as_text, labels) if labelled else [""] * len(blocks), strict=True
        ):
            text = as_text(block.get("text"))
            if not text or label == "model.base_instructions" or _IMAGE_FRAME.fullmatch(text):
                continue
            if not from_user or (
                not label.startswith("user.") if labelled else _INJECTED.match(text)
            ):
                injected.append(text)
                if found := _CWD.match(text):
                    log.work_in(found[1].strip())
            else:
                spoken = _separate(text)
                injected.append(spoken.context)
                candidates += filter(None, [spoken.words])
                state.relayed = key if spoken.is_relayed else state.relayed
        context = "\n".join(filter(None, injected))
        log.message(
            f"{key}:context", Kind.USER if from_user else Kind.SYSTEM, Origin.INJECTED, context
        )
        text, media = "\n".join(candidates), content.attachments(blocks)
        if not from_user or not (text.strip() or media):
            return
        confirmed = state.shown is not None and _same(state.shown, _opening(text))
        typed = confirmed or labelled or not state.shows_prompts or state.relayed == key
        state.shown = None if confirmed else state.shown
        if not (confirmed or labelled):
            state.waiting = dict(
                [*state.waiting.items(), (key, (_opening(text), typed))][-_WAITING_KEPT:]
            )
        self._turns.open(log)
        if state.turn_id:
            log.landmark(state.turn_id, text)
        log.message(key, Kind.USER, self._asker(key) if typed else Origin.INJECTED, text, media)

    def shown(self, text: str) -> None:
        """The event that repeats a typed prompt. It may come before or after the message."""
        state, opening = self._state, _opening(_separate(text).words)
        twin = next(
            (key for key, (words, _) in reversed(state.waiting.items()) if _same(words, opening)),
            None,
        )
        state.shown = opening if twin is None else None
        if twin is not None:
            if not state.waiting.pop(twin)[1]:
                self._log.amend(twin, origin=self._asker(twin))
            for key, (words, typed) in list(state.waiting.items()):
                if typed:
                    self._log.amend(key, origin=Origin.INJECTED)
                    state.waiting[key] = (words, False)
        state.shows_prompts = True

    def answered(self) -> None:
        """Note that the model has replied.

        A prompt that was answered in a file without events stands as typed.
        """
        if self._state.waiting:
            self._state.waiting = {
                key: entry for key, entry in self._state.waiting.items() if not entry[1]
            }

    def _asker(self, key: str) -> Origin:
        if self._state.is_internal and not self._log.inherited:
            return Origin.INJECTED
        delegated = self._log.facts.relation == Relation.SUBAGENT and not self._log.inherited
        return Origin.AGENT if delegated or key == self._state.relayed else Origin.HUMAN


def _separate(text: str) -> speakers.Spoken:
    listed, request = "", text
    for heading in _REQUEST_HEADING.finditer(text):
        if _OPENS_WITH_CONTEXT.match(text, 0, heading.start()) or (
            heading[1] and text.startswith(("#", "<"))
        ):
            listed, request = text[: heading.start()], text[heading.end() :].strip("\r\n ")
    spoken = speakers.separate(request)
    return spoken._replace(context="\n".join(filter(None, [listed, spoken.context])))


def _opening(text: str) -> str:
    return "".join(text[: 4 * _COMPARED].split())[:_COMPARED]


def _same(one: str, other: str) -> bool:
    return one == other or bool(one and other and (one.startswith(other) or other.startswith(one)))
