"""brain.json: reading it, and rendering it as Markdown."""

import json
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any

from threadline.errors import ThreadlineError
from threadline.text import as_utf8, one_line, well_formed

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


class Invalid(ValueError):
    """The message says what is wrong with the file."""


def completed(brain: Brain) -> Brain:
    """With every field present, so that `jq` never meets a null."""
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
        written = json.loads(as_utf8(data).decode("utf-8-sig"))
        brain = json.loads(well_formed(json.dumps(written, ensure_ascii=False, allow_nan=False)))
    except (ValueError, RecursionError) as error:
        raise Invalid(f"it is not JSON ({error})") from None
    version = brain.get("version") if isinstance(brain, dict) else None
    if type(version) is int and version > 1:
        raise ThreadlineError(
            "newer_format", f"brain.json is version {version}; this threadline reads 1.", "Upgrade threadline."
        )
    if fault := next(_validator().iter_errors(brain), None):
        where = ".".join(map(str, fault.absolute_path)) or "the top level"
        # The library's own message quotes the value, which may be a secret.
        raise Invalid(f"{where} does not fit the schema ({fault.validator}: {fault.validator_value})")
    return completed(brain)


def markdown(brain: Brain) -> str:
    parts = ["# Brain\n\nRendered from brain.json: edit that file. Derived entries quote sessions; check them."]
    parts += [f"## {heading}\n\n{one_line(text)}" for field, heading in TEXTS.items() if (text := get(brain, field))]
    lists = {heading: get(brain, field) for field, heading in LISTS.items()}
    lists["Decisions"] = [f"{one['when'][:10]} {describe(one)}" for one in brain["decisions"]]
    parts += [
        "\n".join([f"## {heading}\n", *(f"- {one_line(item)}" for item in items)])
        for heading, items in lists.items()
        if items
    ]
    return inert_page("\n\n".join(parts))


def inert_page(markdown: str) -> str:
    """A preview of it runs no HTML and loads no image."""
    return markdown.replace("<", "&lt;").replace("![", "!\\[") + "\n"


def stamp(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def describe(decision: Brain) -> str:
    why, so = decision["rationale"], "; ".join(decision["implications"])
    return decision["decision"] + f" (why: {why})" * bool(why) + f" (so: {so})" * bool(so)  # type: ignore[no-any-return]


@cache
def _validator() -> Any:
    from jsonschema import Draft202012Validator

    return Draft202012Validator(json.loads(files(__package__).joinpath("brain.schema.json").read_bytes()))
