"""Changes a brain. The caller reads and writes its files.

state.json remembers what was last derived. What differs from that in brain.json is a person's or an agent's edit,
and an update leaves it standing.
"""

import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Any

import msgspec
from msgspec import Struct, field

from continuity_service.brain import copies, deriving, shape
from continuity_service.brain.copies import digest
from continuity_service.brain.shape import Brain, Invalid
from continuity_service.choosing import is_unused_copy, latest_work, with_forerunners
from continuity_service.handoff.quoting import code
from continuity_service.history import updated
from continuity_service.places import masked_name
from continuity_service.threads import Threads, tidy_note
from continuity_service.work_db import writing
from threadline.errors import ThreadlineError, usage
from threadline.markers import episode_file
from threadline.redaction import redact, redact_value
from threadline.text import count
from threadline.v1 import continuity_pb2 as pb
from threadline.wording import terms

_SESSIONS_AN_UPDATE = 50
_LONGEST_LIST = {"project.key_commands": 12, "progress.recent_changes": 20, "progress.done": 50}
_DIGEST = re.compile(r"[0-9a-f]{16}")
_READS = (pb.OPERATION_SHOW, pb.OPERATION_WHY)


class _State(Struct):
    sessions: dict[str, tuple[int, int]] = field(default_factory=dict)
    """When each was last active, and its number of events, as of the last update."""
    derived: dict[str, Any] = field(default_factory=dict)
    removed: dict[str, list[str]] = field(default_factory=dict)
    """Derived entries that someone deleted, or after a `forget` their hashes."""
    decided: list[str] = field(default_factory=list)
    """A hash of each decision that was ever derived."""
    last_valid: Brain = field(default_factory=dict)
    copies: dict[str, list[str]] = field(default_factory=dict)
    """By the hash of each .bak, the hashes of the derived texts in it."""


class Keeper:
    def __init__(self, threads: Threads, request: pb.EditBrainRequest) -> None:
        self._threads, self._request = threads, request
        self._response = pb.EditBrainResponse()
        self._state = _state_of(request.state)

    def edit(self) -> pb.EditBrainResponse:
        request, response, operation = self._request, self._response, self._request.operation
        self._threads.require_visible(request.place)
        if operation != pb.OPERATION_INIT and not has_opted_in(self._threads, request.place):
            fix = "Run `threadline brain init`."
            if request.brain:
                fix += " The one that is there may have come with a clone, so it is not used until then."
            raise ThreadlineError("no_brain", f"{masked_name(request.place.repo)} has no brain yet.", fix)
        brain = self._loaded()
        if request.brain and (response.invalid or operation == pb.OPERATION_RESET):  # The caller keeps a copy.
            self._state.copies[digest(request.brain)] = copies.derived_in(brain, self._state.derived)
        if operation == pb.OPERATION_INIT:
            with writing(self._threads.db):
                self._threads.db.execute("INSERT OR IGNORE INTO brains VALUES (?)", (request.place.repo,))
        elif operation == pb.OPERATION_UPDATE:
            self._update(brain)
        elif operation == pb.OPERATION_DECIDE:
            self._decide(brain)
        elif operation == pb.OPERATION_SET:
            self._set(brain)
        elif operation == pb.OPERATION_RESET:
            # The sessions so far stay read, or the next update would bring it all back.
            brain, self._state = shape.completed({}), _State(sessions=self._state.sessions, copies=self._state.copies)
        elif operation == pb.OPERATION_FORGET:
            self._forget(brain)
        brain = redact_value(brain)
        if operation == pb.OPERATION_WHY:
            response.decisions.extend(_matching(brain, request.keyword))
        response.brain_json = json.dumps(brain, ensure_ascii=False, indent=2) + "\n"
        response.markdown = shape.markdown(brain)
        if operation not in _READS:
            self._state.last_valid = brain
            state = json.dumps(redact_value(msgspec.to_builtins(self._state)), ensure_ascii=False)
            response.files.update(
                {"brain.json": response.brain_json, "brain.md": response.markdown, "state.json": state}
            )
        return response

    def _loaded(self) -> Brain:
        if not self._request.brain:
            self._state = _State()
            return shape.completed({})
        try:
            return shape.parse(self._request.brain)
        except Invalid as invalid:
            self._response.invalid = redact(str(invalid))
        try:
            return shape.parse(json.dumps(self._state.last_valid).encode())
        except Invalid:
            self._state = _State()
            return shape.completed({})

    def _update(self, brain: Brain) -> None:
        history, state = self._threads.history, self._state
        sessions = [
            one for one in history.of_repository(self._request.place) if not (is_unused_copy(one) or one.automated)
        ]
        fresh = [one for one in sessions if state.sessions.get(one.id) != (updated(one), one.event_count)]
        if len(fresh) > _SESSIONS_AN_UPDATE:
            older = count(len(fresh) - _SESSIONS_AN_UPDATE, "older session")
            history.notice("sessions_left_out", f"Only the latest {_SESSIONS_AN_UPDATE} were read, and not {older}.")
        derived = {name: list(state.derived.get(name, [])) for name in _LONGEST_LIST}
        edited: list[str] = []
        for session in reversed(fresh[:_SESSIONS_AN_UPDATE]):
            record = history.record([session])
            edited += [file.path for file in record.outlines[0].files]
            for name, items in deriving.accumulating(record).items():
                derived[name] = [*(item for item in derived[name] if item not in items), *items][-_LONGEST_LIST[name] :]
            for decision in deriving.decisions(record):
                if (known := digest(decision["decision"])) not in state.decided:
                    state.decided.append(known)
                    brain["decisions"].append(decision)
            self._response.files[episode_file(session.id)] = deriving.episode_page(record)
            self._response.session_ids.append(session.id)
        state.sessions |= {one.id: (updated(one), one.event_count) for one in fresh}
        guesses = deriving.stack([*self._request.top_files, *edited])
        stack = list(dict.fromkeys([*state.derived.get("project.stack_guesses", []), *guesses]))
        name = PurePath(self._request.place.repo).name
        values: dict[str, Any] = {
            **derived,
            "project.stack_guesses": stack,
            "project.summary": name + f" ({', '.join(stack)})" * bool(stack),
        }
        if fresh and (latest := latest_work(self._threads, sessions)):
            # The work may have begun in another repository, whose words do not belong in this one's files.
            own = {one.id for one in sessions}
            work = [one for one in with_forerunners(self._threads, [latest]) if one.id in own]
            values |= deriving.working_set(history.record(work))
            brain["signals"] |= {"last_session_id": latest.id, "last_updated_at": _now()}
        for name, value in values.items():
            self._merge(brain, name, value)

    def _merge(self, brain: Brain, name: str, value: Any) -> None:
        state, current = self._state, shape.get(brain, name)
        if name in shape.TEXTS:
            before = state.derived.get(name, "")
            is_untouched = current == before or (not current and value != before)
            shape.put(brain, name, value if is_untouched else current)
        else:
            before = state.derived.get(name, [])
            removed = state.removed[name] = list(
                dict.fromkeys([*state.removed.get(name, []), *(one for one in before if one not in current)])
            )
            kept = [one for one in current if one in value or one not in before]
            fresh = [one for one in value if one not in kept and one not in removed and digest(one) not in removed]
            shape.put(brain, name, kept + fresh)
        state.derived[name] = value

    def _forget(self, brain: Brain) -> None:
        """Only decisions name their session, so all else that was derived goes, and is derived again from the rest."""
        request, state = self._request, self._state
        forgotten = set(request.sessions)
        copies.drop_decisions(brain, forgotten)
        for name in copies.QUOTING_FIELDS:
            self._merge(brain, name, "" if name in shape.TEXTS else [])
        for name, entries in state.removed.items():
            state.removed[name] = [one if _DIGEST.fullmatch(one) else digest(one) for one in entries]
        # A session without an episode was read before a reset, and must stay out.
        again = {one for one in state.sessions if episode_file(one) in request.episodes}
        state.sessions = {one: seen for one, seen in state.sessions.items() if one not in again | forgotten}
        self._update(brain)
        known, state.copies = state.copies, {}
        for name, data in request.backups.items():
            if (text := copies.without_derived(data, known.get(digest(data)), forgotten)) is not None:
                self._response.files[name] = text
                state.copies[digest(text)] = []

    def _decide(self, brain: Brain) -> None:
        given = self._request.decision
        if not given.decision.strip():
            raise usage(
                "The decision is empty.", 'Write: threadline brain decide "Use SQLite" --why "One file to back up"'
            )
        brain["decisions"].append(
            {
                "when": _now(),
                "decision": tidy_note("decision", given.decision),
                "rationale": tidy_note("rationale", given.rationale),
                "implications": [tidy_note("implication", one) for one in given.implications],
            }
        )

    def _set(self, brain: Brain) -> None:
        typed, fields = self._request.field.replace("-", "_"), [*shape.TEXTS, *shape.LISTS]
        name = next((one for one in fields if one == typed or one.endswith((f".{typed}", f"_{typed}"))), None)
        if not name:
            fix = "Use `threadline brain decide`." if typed == "decisions" else f"Choose from: {', '.join(fields)}."
            raise usage(f"{typed!r} is no field that can be set.", fix)
        values = [tidy_note("value", one) for one in self._request.values if one.strip()]
        before = shape.get(brain, name) if self._request.append else ""
        if name in shape.LISTS:
            shape.put(brain, name, list(dict.fromkeys([*before, *values])))
        else:
            shape.put(brain, name, " ".join([before, *values]).strip())


def _state_of(data: bytes) -> _State:
    try:
        return msgspec.json.decode(data, type=_State)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return _State()


def has_opted_in(threads: Threads, place: pb.Place) -> bool:
    if not threads.is_visible(place.repo, place.remote):
        return False
    return threads.db.execute("SELECT 1 FROM brains WHERE is_same(repo, ?)", (place.repo,)).fetchone() is not None


def for_handoff(threads: Threads, place: pb.Place, data: bytes, state: bytes, sessions: Sequence[str]) -> list[str]:
    """The brain's entries, most wanted first, without those that came from the sessions being handed off."""
    if not (data and has_opted_in(threads, place)):
        return []
    try:
        brain = redact_value(shape.parse(data))
    except (Invalid, ThreadlineError) as fault:
        threads.history.notice(
            "brain_invalid", f"The brain was left out: {redact(str(fault))}. `threadline brain show` says more."
        )
        return []
    decisions = [
        one for one in reversed(brain["decisions"]) if one.get("source", "").rpartition("#")[0] not in sessions
    ]
    decisions.sort(key=lambda one: "source" in one)
    notes = [
        f"Brain, {'an agent claimed' if one.get('by') == 'agent' else 'decided'}: {shape.describe(one)}"
        for one in decisions
    ]
    labels = {
        "current_goal": "goal",
        "risks": "risk",
        "open_questions": "open question",
        "current_plan": "claimed plan",
    }
    entries = brain["working_set"] | {"current_goal": [brain["working_set"]["current_goal"]]}
    # Beside sessions, a derived entry either repeats them or belongs to other work.
    for name in labels if sessions else ():
        derived = _state_of(state).derived.get(f"working_set.{name}", [])
        entries[name] = [
            one for one in entries[name] if one not in (derived if isinstance(derived, list) else [derived])
        ]
    # A risk often holds a tool's output.
    entries["risks"] = [code(risk) if risk.startswith("`") or ": " in risk else risk for risk in entries["risks"]]
    working = [f"Brain, {label}: {text}" for name, label in labels.items() for text in entries[name] if text]
    return [*notes[:3], *working, *notes[3:]]


def _matching(brain: Brain, keyword: str) -> list[pb.Decision]:
    """Those that hold every word. Failing that, as for a question, those that hold half of the telling ones."""
    words, telling = keyword.casefold().split(), terms(keyword)
    texts = [(one, " ".join([one["decision"], one["rationale"], *one["implications"]])) for one in brain["decisions"]]
    found = [one for one, text in texts if all(word in text.casefold() for word in words)]
    found = found or [one for one, text in texts if 2 * len(telling & terms(text)) >= max(len(telling), 1)]
    return [
        pb.Decision(**{name: one.get(name) for name in pb.Decision.DESCRIPTOR.fields_by_name}) for one in found[::-1]
    ]


def _now() -> str:
    return shape.stamp(datetime.now(UTC))
