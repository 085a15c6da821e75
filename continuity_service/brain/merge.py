"""Adds the brain that was kept in the data directory to the one in the repository.

Neither loses an entry.
"""

from continuity_service.brain import decisions, shape
from continuity_service.brain.copies import digest
from continuity_service.brain.shape import Brain
from continuity_service.brain.state import State


def join(brain: Brain, state: State, kept: Brain, kept_state: State) -> None:
    """Adds the kept brain to the repository's.

    The states are joined too, or `forget` would take the derived entries for written ones and leave
    them.
    """
    for name in shape.TEXTS:
        _join_text(name, brain, state, shape.get(kept, name), kept_state.derived.get(name, ""))
    for name in shape.LISTS:
        shape.put(brain, name, _union(shape.get(brain, name), shape.get(kept, name)))
        state.derived[name] = _union(state.derived.get(name, []), kept_state.derived.get(name, []))
        state.removed[name] = _union(state.removed.get(name, []), kept_state.removed.get(name, []))
    for decision in kept["decisions"]:
        # If both derived it, the repository's brain either has it or had it deleted.
        if "source" not in decision or digest(decision["decision"]) not in state.decided:
            decisions.record(brain, decision)
    if kept["signals"]["last_session_id"]:
        brain["signals"] |= kept["signals"]
    _add_unknown_keys(brain, kept)
    state.sessions |= kept_state.sessions
    state.decided = _union(state.decided, kept_state.decided)
    state.copies |= kept_state.copies


def _join_text(name: str, brain: Brain, state: State, kept: str, kept_derived: str) -> None:
    """A written text outranks a derived one, and two written ones both stay."""
    current = shape.get(brain, name)
    if current in ("", state.derived.get(name)):
        shape.put(brain, name, kept)
    elif kept != kept_derived:
        shape.put(brain, name, decisions.joined(kept, current))
    state.derived[name] = kept_derived


def _add_unknown_keys(brain: Brain, kept: Brain) -> None:
    for key, value in kept.items():
        if key not in brain:
            brain[key] = value
        elif isinstance(value, dict) and isinstance(brain[key], dict):
            _add_unknown_keys(brain[key], value)


def _union(first: list[str], second: list[str]) -> list[str]:
    return list(dict.fromkeys([*first, *second]))
