"""Changes a brain. The caller reads and writes its files.

An update leaves a person's or an agent's edit standing.
"""

import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from continuity_service import places
from continuity_service.brain import copies, decisions, derivation, merge, shape
from continuity_service.brain.copies import digest
from continuity_service.brain.shape import Brain, Invalid
from continuity_service.brain.state import State, state_of
from continuity_service.handoff.quotes import code
from continuity_service.history import updated
from continuity_service.threads.contenders import is_unused_copy, latest_work, with_forerunners
from continuity_service.threads.thread_store import Threads, tidy_note
from continuity_service.work_db import writing
from threadline.errors import ThreadlineError, usage
from threadline.markers import episode_file
from threadline.redaction import redact, redact_value
from threadline.system import folder_names
from threadline.system.time_zone import checked_zone
from threadline.text import count
from threadline.v1 import continuity_pb2 as pb
from threadline.v1.history_pb2 import Session
from threadline.v1.hooks_pb2 import WriteContextRequest

_SESSIONS_AN_UPDATE = 50
_LONGEST_LIST = {"project.key_commands": 12, "progress.recent_changes": 20, "progress.done": 50}
_DIGEST = re.compile(r"[0-9a-f]{16}")
_LABELS_BY = {"agent": "an agent claimed", shape.ANSWER: "the person answered"}
_READS = (pb.OPERATION_SHOW, pb.OPERATION_WHY)


def edit(threads: Threads, request: pb.EditBrainRequest) -> pb.EditBrainResponse:
    return Keeper(threads, request).edit()


class Keeper:
    def __init__(self, threads: Threads, request: pb.EditBrainRequest) -> None:
        self._threads, self._request = threads, request
        self._response = pb.EditBrainResponse()
        self._state = state_of(request.state)
        self._zone = checked_zone(request.time_zone)

    def edit(self) -> pb.EditBrainResponse:
        request = self._request
        response = self._response
        operation = self._request.operation
        self._threads.require_visible(request.place)
        if not (
            operation == pb.OPERATION_INIT
            or request.is_kept
            or has_opted_in(self._threads, request.place)
        ):
            message = f"{places.masked_name(request.place.repo)} holds no brain that was accepted."
            raise ThreadlineError("no_brain", message, "Run `threadline brain init`.")
        brain = self._loaded()
        # The caller keeps a copy.
        if request.brain and (response.invalid or operation == pb.OPERATION_RESET):
            self._state.copies[digest(request.brain)] = copies.derived_in(
                brain, self._state.derived
            )
        # Nobody has to update a kept brain.
        # It is read, and a field of it is replaced, as if they just had.
        if request.is_kept and operation in (*_READS, pb.OPERATION_SET):
            self._update(brain)
        if operation == pb.OPERATION_INIT:
            self._init(brain)
        elif operation == pb.OPERATION_UPDATE:
            self._update(brain)
        elif operation == pb.OPERATION_DECIDE:
            self._decide(brain)
        elif operation == pb.OPERATION_SET:
            self._set(brain)
        elif operation == pb.OPERATION_RESET:
            # The sessions so far stay read, or the next update would bring it all back.
            read = self._state.sessions | {one.id: _extent(one) for one in self._sessions()}
            brain = shape.completed({})
            self._state = State(sessions=read, copies=self._state.copies)
        elif operation == pb.OPERATION_FORGET:
            self._forget(brain)
        brain = redact_value(brain)
        if operation == pb.OPERATION_WHY:
            response.decisions.extend(decisions.matching(brain, request.keyword))
        response.brain_json = json.dumps(brain, ensure_ascii=False, indent=2) + "\n"
        response.markdown = shape.markdown(brain, self._state.derived, self._zone)
        goal = brain["working_set"]["current_goal"]
        response.goal_is_derived = goal == self._state.derived.get("working_set.current_goal")
        if operation in _READS:
            response.ClearField("files")
        else:
            self._state.last_valid = brain
            state = json.dumps(redact_value(msgspec.to_builtins(self._state)), ensure_ascii=False)
            response.files.update(
                {
                    "brain.json": response.brain_json,
                    "brain.md": response.markdown,
                    "state.json": state,
                }
            )
        return response

    def _loaded(self) -> Brain:
        if not self._request.brain:
            self._state = State()
            return shape.completed({})
        try:
            return shape.parse(self._request.brain)
        except Invalid as invalid:
            self._response.invalid = redact(str(invalid))
        try:
            return shape.parse(json.dumps(self._state.last_valid).encode())
        except Invalid:
            self._state = State()
            return shape.completed({})

    def _init(self, brain: Brain) -> None:
        request = self._request
        if request.kept_brain:
            try:
                kept = shape.parse(request.kept_brain)
            except Invalid as invalid:
                message = f"The kept brain is invalid: {redact(str(invalid))}."
                raise usage(
                    message, "Run `threadline brain update`, then the command again."
                ) from None
            merge.join(brain, self._state, kept, state_of(request.kept_state))
        with writing(self._threads.db):
            self._threads.db.execute(
                "INSERT OR IGNORE INTO brains VALUES (?)", (request.place.repo,)
            )

    def _sessions(self) -> list[Session]:
        """The repository's sessions. Last active first."""
        place = self._request.place
        sessions = self._threads.history.of_repository(place)
        if self._request.is_kept:
            # Outside git, a folder such as the home would otherwise claim every project below it,
            # unasked.
            sessions = [one for one in sessions if _worked_in(one, place)]
        return [one for one in sessions if not (is_unused_copy(one) or one.automated)]

    def _update(self, brain: Brain) -> None:
        history = self._threads.history
        state = self._state
        sessions = self._sessions()
        fresh = [one for one in sessions if state.sessions.get(one.id) != _extent(one)]
        if len(fresh) > _SESSIONS_AN_UPDATE:
            older = count(len(fresh) - _SESSIONS_AN_UPDATE, "older session")
            history.notice(
                "sessions_left_out",
                f"Only the latest {_SESSIONS_AN_UPDATE} were read, and not {older}.",
            )
        derived = {name: list(state.derived.get(name, [])) for name in _LONGEST_LIST}
        edited: list[str] = []
        for session in reversed(fresh[:_SESSIONS_AN_UPDATE]):
            record = history.record([session])
            edited += derivation.own_files(record)
            for name, items in derivation.accumulating(record, self._zone).items():
                subjects = {derivation.subject(name, item) for item in items}
                earlier = [
                    item for item in derived[name] if derivation.subject(name, item) not in subjects
                ]
                derived[name] = [*earlier, *items][-_LONGEST_LIST[name] :]
            for decision in derivation.decisions(record):
                if (known := digest(decision["decision"])) not in state.decided:
                    state.decided.append(known)
                    decisions.record(brain, decision)
            page = derivation.episode_page(record, self._zone)
            self._response.files[episode_file(session.id)] = page
            self._response.session_ids.append(session.id)
        state.sessions |= {one.id: _extent(one) for one in fresh}
        guesses = derivation.stack([*self._request.top_files, *edited])
        stack = list(dict.fromkeys([*state.derived.get("project.stack_guesses", []), *guesses]))
        name = folder_names.parsed(self._request.place.repo).name
        values: dict[str, Any] = {
            **derived,
            "project.stack_guesses": stack,
            "project.summary": f"{name} ({', '.join(stack)})" if stack else name,
        }
        if fresh and (latest := latest_work(self._threads, sessions)):
            # The work may have begun in another repository, whose words do not belong in this one's
            # files.
            own = {one.id for one in sessions}
            work = [one for one in with_forerunners(self._threads, [latest]) if one.id in own]
            values |= derivation.working_set(history.record(work))
            # Not the clock's time: a kept brain is updated by every read.
            last_active = derivation.last_active(latest)
            brain["signals"] |= {"last_session_id": latest.id, "last_updated_at": last_active}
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
                dict.fromkeys(
                    [*state.removed.get(name, []), *(one for one in before if one not in current)]
                )
            )
            kept = [one for one in current if one in value or one not in before]
            fresh = [
                one
                for one in value
                if one not in kept and one not in removed and digest(one) not in removed
            ]
            shape.put(brain, name, kept + fresh)
        state.derived[name] = value

    def _forget(self, brain: Brain) -> None:
        """Takes what forgotten sessions gave out of a brain.

        Only decisions name their session, so all else that was derived goes, and is derived again
        from the rest.
        """
        request, state = self._request, self._state
        forgotten = set(request.sessions)
        copies.drop_decisions(brain, forgotten)
        for name in copies.QUOTING_FIELDS:
            self._merge(brain, name, "" if name in shape.TEXTS else [])
        for name, entries in state.removed.items():
            state.removed[name] = [
                one if _DIGEST.fullmatch(one) else digest(one) for one in entries
            ]
        # A session without an episode was read before a reset, and must stay out.
        again = {one for one in state.sessions if episode_file(one) in request.episodes}
        state.sessions = {
            one: seen for one, seen in state.sessions.items() if one not in again | forgotten
        }
        self._update(brain)
        known, state.copies = state.copies, {}
        for name, data in request.backups.items():
            if (
                text := copies.without_derived(data, known.get(digest(data)), forgotten)
            ) is not None:
                self._response.files[name] = text
                state.copies[digest(text)] = []

    def _decide(self, brain: Brain) -> None:
        given = self._request.decision
        if not given.decision.strip():
            raise usage(
                "The decision is empty.",
                'Write: threadline brain decide "Use SQLite" --why "One file to back up"',
            )
        decision: Brain = {
            "when": _now(),
            "decision": tidy_note("decision", given.decision),
            "rationale": tidy_note("rationale", given.rationale),
            "implications": [
                tidy_note("implication", one) for one in given.implications if one.strip()
            ],
        }
        if decisions.find(brain, decision["decision"]):
            message = (
                "That was decided before, so it stays one entry, with every reason that was given."
            )
            self._threads.history.notice("already_decided", message)
        decisions.record(brain, decision)

    def _set(self, brain: Brain) -> None:
        typed = self._request.field.replace("-", "_")
        fields = [*shape.TEXTS, *shape.LISTS]
        name = next(
            (one for one in fields if one == typed or one.endswith((f".{typed}", f"_{typed}"))),
            None,
        )
        if not name:
            fix = (
                "Use `threadline brain decide`."
                if typed == "decisions"
                else f"Choose from: {', '.join(fields)}."
            )
            raise usage(f"{typed!r} is no field that can be set.", fix)
        values = [tidy_note("value", one) for one in self._request.values if one.strip()]
        before = shape.get(brain, name) if self._request.append else ""
        if name in shape.LISTS:
            shape.put(brain, name, list(dict.fromkeys([*before, *values])))
        else:
            shape.put(brain, name, " ".join([before, *values]).strip())


def _extent(session: Session) -> tuple[int, int]:
    """How far a session has got. It changes whenever the session does."""
    return updated(session), session.event_count


def _worked_in(session: Session, place: pb.Place) -> bool:
    if place.remote and places.is_same(session.remote, place.remote):
        return True
    return places.is_same(session.repo, place.repo)


def has_opted_in(threads: Threads, place: pb.Place) -> bool:
    if not threads.is_visible(place.repo, place.remote):
        return False
    return (
        threads.db.execute("SELECT 1 FROM brains WHERE is_same(repo, ?)", (place.repo,)).fetchone()
        is not None
    )


def for_handoff(
    threads: Threads, request: pb.PrepareRequest | WriteContextRequest, sessions: Sequence[str]
) -> list[str]:
    """The brain's entries, most wanted first, without those that came from the sessions being
    handed off.
    """
    place = request.tree.place
    if not (request.brain and threads.is_visible(place.repo, place.remote)):
        return []
    if not (request.brain_is_kept or has_opted_in(threads, place)):
        return []
    try:
        brain = redact_value(shape.parse(request.brain))
    except (Invalid, ThreadlineError) as fault:
        threads.history.notice(
            "brain_invalid",
            f"The brain was left out: {redact(str(fault))}. `threadline brain show` says more.",
        )
        return []
    decided = [
        one
        for one in reversed(brain["decisions"])
        if one.get("source", "").rpartition("#")[0] not in sessions
    ]
    decided.sort(key=lambda one: "source" in one)
    notes = [
        f"Brain, {_LABELS_BY.get(str(one.get('by')), 'decided')}: {shape.describe(one)}"
        for one in decided
    ]
    labels = {
        "current_goal": "goal",
        "risks": "risk",
        "open_questions": "open question",
        "current_plan": "claimed plan",
    }
    entries = brain["working_set"] | {"current_goal": [brain["working_set"]["current_goal"]]}
    state = state_of(request.brain_state)
    if brain["working_set"]["current_goal"] == state.derived.get("working_set.current_goal"):
        labels["current_goal"] = "recent request"
    # Beside sessions, a derived entry either repeats them or belongs to other work.
    if sessions:
        for name in labels:
            derived = state.derived.get(f"working_set.{name}", [])
            entries[name] = [
                one
                for one in entries[name]
                if one not in (derived if isinstance(derived, list) else [derived])
            ]
    # A risk often holds a tool's output.
    entries["risks"] = [
        code(risk) if risk.startswith("`") or ": " in risk else risk for risk in entries["risks"]
    ]
    working = [
        f"Brain, {label}: {text}"
        for name, label in labels.items()
        for text in entries[name]
        if text
    ]
    return [*notes[:3], *working, *notes[3:]]


def _now() -> str:
    return shape.stamp(datetime.now(UTC))
