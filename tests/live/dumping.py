"""Turns an agent's file into short text for a recording, with nothing of this machine in it."""

import json
import platform
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import zstandard
from harness import ROOT
from recordings import DATABASE_SUFFIXES, PROMPT

_LONGEST, _KEPT_AT_EACH_END = 600, 80
# Lists of the vendor's own text, of which the first item shows the shape.
_CATALOGUES = ("tools", "skills", "system", "systemPrompt", "addedLines")


def dump(path):
    if path.suffix in DATABASE_SUFFIXES:
        with closing(sqlite3.connect(path)) as db:
            return "".join(f"{statement};\n" for statement in _statements(db))
    if path.suffix == ".zstd":
        with zstandard.open(path, "rt", encoding="utf-8") as file:
            return _trim_lines(file.read())
    text = path.read_bytes().decode()
    return _trim_lines(text) if path.suffix == ".jsonl" else _trim(text)


def _statements(db):
    """The tables and their rows. Indexes, triggers and full-text tables only derive from those."""
    yield f"PRAGMA user_version = {db.execute('PRAGMA user_version').fetchone()[0]}"
    tables = db.execute(
        "SELECT name, sql FROM sqlite_schema JOIN pragma_table_list AS listed USING (name)"
        " WHERE listed.type = 'table' AND name NOT LIKE 'sqlite_%' ORDER BY name"
    )
    for table, definition in tables.fetchall():
        yield definition
        stored = db.execute("SELECT name FROM pragma_table_info(?)", [table])
        columns = ", ".join(f'"{name}"' for (name,) in stored)
        for row in db.execute(f'SELECT {columns} FROM "{table}"').fetchall():
            values = [db.execute("SELECT quote(?)", [_trim(one)]).fetchone()[0] for one in row]
            yield f'INSERT INTO "{table}" VALUES ({", ".join(values)})'


def _trim_lines(text):
    return "\n".join(map(_trim, text.split("\n")))


def _trim(value, key=""):
    """Cuts the vendor's prompts and its catalogue of tools, also in JSON that a string holds."""
    if isinstance(value, dict):
        return {name: _trim(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [_trim(inner) for inner in (value[:1] if key in _CATALOGUES else value)]
    if isinstance(value, bytes):
        raise ValueError("A blob could hide this machine's paths. Teach `dump` to read it.")
    if not isinstance(value, str):
        return value
    value = _without_this_machine(value)
    if len(value) <= _LONGEST:
        return value
    try:
        parsed = json.loads(value)
    except ValueError:
        if PROMPT in value:
            return value
        # The ends stay, since a provider knows injected text by the tags around it.
        return f"{value[:_KEPT_AT_EACH_END]} [trimmed] {value[-_KEPT_AT_EACH_END:]}"
    trimmed = _trim(parsed)
    if trimmed == parsed:
        return value
    return json.dumps(trimmed, ensure_ascii=False, separators=(",", ":"))


def _without_this_machine(text):
    replacements = {
        sys.prefix: "/opt/python",
        str(ROOT): "/opt/threadline",
        str(Path(shutil.which("node")).parent): "/opt/node/bin",
        platform.release(): "6.0.0",
    }
    for ours, neutral in replacements.items():
        text = text.replace(ours, neutral)
    return text
