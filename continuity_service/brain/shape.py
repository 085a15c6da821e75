"""brain.json: reading it, and rendering it as Markdown."""

import json
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any

from threadline.errors import ThreadlineError
from threadline.system.time_zone import Zone
from threadline.text import one_line, well_formed

Brain = dict[str, Any]
# Each field that can be set, with its heading.
TEXTS = {"project.summary": "Project", "working_set.current_goal": "Goal"}
LISTS = {
    "working_set.current_plan": "Plan",
    "working_set.open_questions": "Open questions",
    "working_set.risks": "Risks",
    "progress.recent_changes": "Recent changes",
    "progress.done": "Done",
    "project.stack_guesses": "Stack",
    "project.key_commands": "Commands",
}
# A derived entry stands under a heading that claims no more than the sessions show.
_WHEN_DERIVED = {
    "working_set.current_goal": "Recent request",
    "working_set.current_plan": "Open on the agent's to-do list",
    "working_set.open_questions": "The agent's unanswered questions",
    "working_set.risks": "Checks whose last run failed",
    "progress.recent_changes": "Files that agents changed",
    "progress.done": "Ticked off on agents' to-do lists",
    "project.stack_guesses": "Stack, going by file names",
    "project.key_commands": "Checks that passed",
}
ANSWER = "answer"
"""The `by` of a decision that is the person's answer to an agent's question."""


class Invalid(ValueError):
    """A brain.json cannot be used. The message says what is wrong with the file."""


def completed(brain: Brain) -> Brain:
    """The brain, filled out. With every field present, so that `jq` never meets a null."""
    brain.setdefault("version", 1)
    for field in (*TEXTS, *LISTS, "signals.last_session_id", "signals.last_updated_at"):
        group, _, name = field.partition(".")
        brain.setdefault(group, {}).setdefault(name, [] if field in LISTS else "")
    for decision in brain.setdefault("decisions", []):
        decision |= {"when": "", "rationale": "", "implications": []} | decision
    return brain


def get(brain: Brain, field: str) -> Any:
    group, _, name = field.partition(".")
    return brain[group][name]


def put(brain: Brain, field: str, value: Any) -> None:
    group, _, name = field.partition(".")
    brain[group][name] = value


def parse(data: bytes) -> Brain:
    try:
        written = json.loads(data)
        brain = json.loads(well_formed(json.dumps(written, ensure_ascii=False, allow_nan=False)))
    except (ValueError, RecursionError) as error:
        raise Invalid(f"it is not JSON ({error})") from None
    version = brain.get("version") if isinstance(brain, dict) else None
    if type(version) is int and version > 1:
        raise ThreadlineError(
            "newer_format",
            f"brain.json is version {version}; this threadline reads 1.",
            "Upgrade threadline.",
        )
    if fault := next(_validator().iter_errors(brain), None):
        where = ".".join(map(str, fault.absolute_path)) or "the top level"
        # The library's own message quotes the value, which may be a secret.
        raise Invalid(
            f"{where} does not fit the schema ({fault.validator}: {fault.validator_value})"
        )
    return completed(brain)


def markdown(brain: Brain, derived: Mapping[str, Any], zone: Zone) -> str:
    """The text of brain.md. `derived` is by field, as state.json has it."""
    sections: dict[str, list[str]] = defaultdict(list)
    for field, heading in TEXTS.items():
        if text := get(brain, field):
            is_derived = field in _WHEN_DERIVED and text == derived.get(field)
            sections[_WHEN_DERIVED[field] if is_derived else heading].append(one_line(text))
    # What someone decided comes before what an agent merely asked.
    for decision in sorted(brain["decisions"], key=lambda one: one.get("by") == ANSWER):
        heading = (
            "Questions that the person answered" if decision.get("by") == ANSWER else "Decisions"
        )
        day = zone.day_of_stamp(decision["when"])
        sections[heading].append("- " + one_line(f"{day} {describe(decision)}"))
    for field, heading in LISTS.items():
        for item in get(brain, field):
            sections[_WHEN_DERIVED[field] if item in derived.get(field, ()) else heading].append(
                f"- {one_line(item)}"
            )
    parts = [
        "# Brain\n\nTo change it, use `threadline brain`, or edit brain.json."
        " It quotes sessions; check them."
    ]
    parts += ["\n".join([f"## {heading}\n", *lines]) for heading, lines in sections.items()]
    return inert_page("\n\n".join(parts))


def inert_page(markdown: str) -> str:
    """A preview of it runs no HTML and loads no image."""
    return markdown.replace("<", "&lt;").replace("![", "!\\[") + "\n"


def stamp(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def describe(decision: Brain) -> str:
    why = decision["rationale"]
    so = "; ".join(decision["implications"])
    text: str = decision["decision"]
    if why:
        text += f" (why: {why})"
    if so:
        text += f" (so: {so})"
    return text


@cache
def _validator() -> Any:
    from jsonschema import Draft202012Validator

    return Draft202012Validator(
        json.loads(files(__package__).joinpath("brain.schema.json").read_bytes())
    )
