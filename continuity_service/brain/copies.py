"""Takes derived text out of a brain's earlier copies, which may be the only ones of what a person
wrote.
"""

import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from hashlib import sha256
from typing import Any

from continuity_service.brain import shape
from continuity_service.brain.shape import Brain, Invalid
from threadline.errors import ThreadlineError

# The fields into which an update puts a session's words.
QUOTING_FIELDS = [
    name
    for name in (*shape.TEXTS, *shape.LISTS)
    if name not in ("project.summary", "project.stack_guesses")
]
_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*+"')


def digest(text: str | bytes) -> str:
    return sha256(text if isinstance(text, bytes) else text.encode(errors="replace")).hexdigest()[
        :16
    ]


def derived_in(brain: Brain, derived: Mapping[str, Any]) -> list[str]:
    """The hashes of the texts that came from sessions."""
    texts = []
    for name in QUOTING_FIELDS:
        value = derived.get(name, [])
        texts += value if isinstance(value, list) else [value]
    for decision in brain["decisions"]:
        if "source" in decision:
            texts += [decision["decision"], decision["rationale"]]
    return sorted({digest(text) for text in texts if text})


def without_derived(
    copy: bytes, derived: Collection[str] | None, forgotten: Collection[str]
) -> str | None:
    """An earlier copy of a brain, with its derived text taken out.

    `derived` is None for a copy of which nothing was recorded. Returns None when nothing of it can
    be kept.
    """
    if derived is None:
        return _without_quoting_fields(copy, forgotten)

    def blanked(literal: re.Match[str]) -> str:
        with suppress(ValueError):
            if digest(json.loads(literal[0])) in derived:
                return '""'
        return literal[0]

    # As text, since many copies are kept because they are not valid JSON.
    return _STRING.sub(blanked, copy.decode(json.detect_encoding(copy), "replace"))


def drop_decisions(brain: Brain, sessions: Collection[str]) -> None:
    brain["decisions"] = [
        one
        for one in brain["decisions"]
        if one.get("source", "").rpartition("#")[0] not in sessions
    ]
    if brain["signals"]["last_session_id"] in sessions:
        brain["signals"]["last_session_id"] = ""


def _without_quoting_fields(copy: bytes, forgotten: Collection[str]) -> str | None:
    try:
        brain = shape.parse(copy)
    except (Invalid, ThreadlineError):
        return None
    drop_decisions(brain, forgotten)
    for name in QUOTING_FIELDS:
        shape.put(brain, name, "" if name in shape.TEXTS else [])
    return json.dumps(brain, ensure_ascii=False, indent=2) + "\n"
