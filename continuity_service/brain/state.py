"""state.json, which remembers what was last derived.

What differs from that in brain.json is someone's edit.
"""

from typing import Any

import msgspec
from msgspec import Struct, field

from continuity_service.brain.shape import Brain


class State(Struct):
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


def state_of(data: bytes) -> State:
    try:
        return msgspec.json.decode(data, type=State)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return State()
