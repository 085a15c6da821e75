"""Secrets that a layout gives away: a table's column, a Kubernetes Secret, or a constant with a
generated value.
"""

from collections.abc import Iterator

from threadline.redaction import literals, values, vocabulary
from threadline.redaction.names import LONGEST_NAME, Name, classify
from threadline.redaction.rules import QUOTE, REACH, Expression, Rule, Span, Text
from threadline.redaction.values import Kind, Place

_DATA = Expression(r"data:[ \r]{0,4}\n")
_ENTRY = Expression(r"(?P<indent>[ \t]{2,40}+)[\w.-]{1,100}+: (?P<value>[^\n]*+)\n?")
_CONSTANT = Expression(
    rf"(?<!\w)(?P<name>[A-Z][A-Z0-9_]{{2,80}}+) ?[=:] ?{QUOTE}?"
    r"(?P<value>[A-Za-z0-9_+/-]{32,400}+={0,2})(?![\w(.])"
)
_TABLE_RULE = Expression(r"\|[ \r]{0,4}\n[ \t]{0,40}\| ?:?--[-:| \r]{0,400}+\n")


def _table_columns(text: Text) -> Iterator[Span]:
    """The cells under a heading such as Password, in a Markdown table."""
    for rule in _TABLE_RULE.re.finditer(text.spaced):
        heading = text.spaced[max(rule.start() - 400, 0) : rule.start()].rpartition("\n")[2]
        columns = [classify(cell.strip(" *`")[:LONGEST_NAME]) for cell in heading.split("|")]
        if not any(columns):
            continue
        at = rule.end()
        for row in text.spaced[at : at + REACH - 800].split("\n"):
            if "|" not in row or "--" in row[:8]:
                break
            yield from _cells(text, at, row, columns)
            at += len(row) + 1


def _cells(text: Text, at: int, row: str, columns: list[Name | None]) -> Iterator[Span]:
    for cell, name in zip(row.split("|"), columns, strict=False):
        if name:
            span = literals.secret_at(
                text, at + len(cell) - len(cell.lstrip()), name.kind, Place.PROSE, Place.PROSE
            )
            if span:
                yield span
        at += len(cell) + 1


def _kubernetes_secrets(text: Text) -> Iterator[Span]:
    """Every value under a Secret's `data` or `stringData`.

    Its `kind` may stand before them or after.
    """
    half = REACH // 2
    for data in _DATA.re.finditer(text.lowered):
        start, at = data.span()
        before = text.spaced[max(start - half, 0) : start]
        after = text.spaced[at : at + half]
        document = before.rpartition("---")[2] + after.partition("---")[0]
        if before.endswith("meta") or "kind: Secret\n" not in document.replace("\r", ""):
            continue
        entry = _ENTRY.re.match(text.spaced, at)
        indent = entry["indent"] if entry else ""
        while entry and entry["indent"] == indent and entry.start() < at + half - 100:
            span = literals.secret_at(
                text, entry.start("value"), Kind.PASSWORD, Place.STRING, Place.STRING
            )
            if span:
                yield span
            entry = _ENTRY.re.match(text.spaced, entry.end())


def _constants(text: Text) -> Iterator[Span]:
    for match in _CONSTANT.re.finditer(text.spaced):
        words = values.words_of(match["name"])
        is_other = words[
            -1
        ] in vocabulary.NOT_SECRET_AFTER or not vocabulary.NOT_SECRET_BEFORE.isdisjoint(words)
        value = match["value"]
        if (
            len(words) > 1
            and not is_other
            and values.is_generated(value)
            and values.is_secret(value, Kind.KEY, Place.CODE)
        ):
            yield match.span("value")


RULES = [
    Rule(r"\| ?:?--", _table_columns),
    Rule("kind: Secret", _kubernetes_secrets),
    Rule(r"_[A-Z0-9]+ ?[=:] ?\\*[\"'`]?[A-Za-z0-9_+/-]{32}", _constants),
]
