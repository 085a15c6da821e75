"""Reads the questions that an agent put to the person through a tool, and their answers from its
result.
"""

import re
from typing import Any, NamedTuple

from msgspec import Struct

from ingest_worker.provider_kit.json_values import as_object, as_objects, as_text, embedded_json

_ASKING_TOOL = re.compile(
    r"ask_?user(?:_?question)?|ask_?questions?|request_user_input|question|clarify", re.I
)
_ONE_ANSWER = re.compile(r"User (?:selected|responded|answered): (.+)", re.DOTALL)
_CLOSING = re.compile(r'"(?:\. (?:You can now|Read the answers)| selected preview:| user notes:)')
_NO_ANSWER = ("", "Unanswered", "(no option selected)", "(notes only)")
# Copilot answers in the person's place when it runs unattended.
_NOBODY_THERE = "The user is not available to respond"


class Question(Struct, array_like=True):
    text: str
    id: str = ""
    header: str = ""


class Answer(NamedTuple):
    words: str
    question: str = ""
    """Empty for what was typed into a refusal."""


def asked(tool: str, arguments: Any) -> list[Question]:
    if not _ASKING_TOOL.fullmatch(tool):
        return []
    given = as_object(arguments)
    return [
        Question(text, as_text(one.get("id")), as_text(one.get("header")))
        for one in as_objects(embedded_json(given.get("questions"))) or [given]
        if (text := as_text(one.get("question") or one.get("prompt")))
    ]


def answers_in(result: str, questions: list[Question]) -> list[Answer]:
    fields = as_object(embedded_json(result))
    if "answers" in fields:
        return by_name(as_object(fields["answers"]), questions)
    if single := _ONE_ANSWER.match(result):
        return (
            []
            if single[1].startswith(_NOBODY_THERE)
            else [Answer(single[1].strip(), questions[0].text)]
        )
    quoted = _after_labels(result, [f'"{one.text}"="' for one in questions])
    bold = _after_labels(result, [f"**{one.header}**: " for one in questions])
    answers = []
    for question, in_quotes, after_header in zip(questions, quoted, bold, strict=True):
        words = _CLOSING.split(in_quotes)[0].removesuffix('",').removesuffix('"') or after_header
        if words not in _NO_ANSWER:
            answers.append(Answer(words, question.text))
    return answers


def by_name(chosen: dict[str, Any], questions: list[Question]) -> list[Answer]:
    """The answers to a set of questions.

    `chosen` is keyed by each question's id, text, header or number.
    """
    answers = []
    for number, question in enumerate(questions):
        names = (question.id, question.text, question.header, str(number))
        words = next((words_of(chosen[name]) for name in names if name in chosen), "")
        if words:
            answers.append(Answer(words, question.text))
    return answers


def words_of(answer: Any) -> str:
    """The options that were chosen and the text that was typed, a line each."""
    parts = (
        [answer.get(key) for key in ("answers", "selected", "freeText")]
        if isinstance(answer, dict)
        else [answer]
    )
    lines = []
    for part in parts:
        choices = part if isinstance(part, list) else [part]
        for one in choices:
            lines.append(as_text(one).removeprefix("user_note: ").strip())
    return "\n".join(line for line in dict.fromkeys(lines) if line not in _NO_ANSWER)


def _after_labels(text: str, labels: list[str]) -> list[str]:
    """For each label, what stands between it and the next."""
    starts = [text.find(label) for label in labels]
    found = []
    for start, label in zip(starts, labels, strict=True):
        end = min((other for other in starts if other > start), default=len(text))
        found.append(text[start + len(label) : end].strip() if start >= 0 else "")
    return found
