"""Loads and checks the sessions, queries and tasks, and archives the sessions on a throwaway
machine.

A file under `sessions/` has a `project`, and a table for each session, named by its id, with
`agent`, `days_ago` and `script`. Queries and tasks name those ids as `answers`; any one of them
counts. "{month}" in a query becomes the month of its first answer.
"""

import hashlib
import shutil
import tomllib
import uuid
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from random import Random
from typing import Any

from agents import ClaudeSession, CodexSession
from harness import Machine

from benchmarks.relevance.padding import padded
from benchmarks.relevance.script import Turn, parse

HERE = Path(__file__).parent
SETS = ("tuning", "held_out")
KINDS = (
    "question",
    "paraphrase",
    "half_remembered",
    "identifier",
    "error",
    "path",
    "chinese",
    "no_answer",
)
WRITERS = {"claude": ClaudeSession, "codex": CodexSession}
STAMP = "relevance-stamp"


class DataError(Exception):
    pass


@dataclass(frozen=True)
class Session:
    name: str
    project: str
    agent: str
    start: datetime
    turns: list[Turn]

    @property
    def native_id(self) -> str:
        return str(uuid.UUID(int=Random(self.name).getrandbits(128), version=4))

    @property
    def id(self) -> str:
        return f"{self.agent}:{self.native_id}"


@dataclass(frozen=True)
class Query:
    """Also a task for `pack`, whose kind is "related" or "unrelated".

    `answers` are threadline's session ids.
    """

    set: str
    kind: str
    text: str
    answers: tuple[str, ...]


@dataclass(frozen=True)
class Benchmark:
    machine: Machine
    sessions: dict[str, Session]
    """By threadline's id."""
    queries: list[Query]
    tasks: list[Query]


def read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8"))
    except tomllib.TOMLDecodeError as error:
        raise DataError(f"{path.name}: {error}") from error


def load_session(name: str, project: str, table: dict[str, Any], today: date) -> Session:
    if set(table) != {"agent", "days_ago", "script"}:
        raise DataError(f"{name}: needs exactly agent, days_ago and script")
    if table["agent"] not in WRITERS or not 1 <= table["days_ago"] <= 300:
        raise DataError(f"{name}: agent must be claude or codex, and days_ago 1 to 300")
    try:
        turns = parse(table["script"])
    except ValueError as error:
        raise DataError(f"{name}: {error}") from error
    if not 3 <= len(turns) <= 6 or not any(
        step.method == "edit" for turn in turns for step in turn
    ):
        raise DataError(f"{name}: needs 3 to 6 turns and an edit")
    start = datetime.combine(
        today - timedelta(days=table["days_ago"]), time(Random(name).randint(8, 17)), UTC
    )
    return Session(name, project, table["agent"], start, turns)


def load_sessions(today: date) -> dict[str, Session]:
    sessions = {}
    for path in sorted(HERE.glob("sessions/*.toml")):
        tables = read(path)
        if not (project := tables.pop("project", None)):
            raise DataError(f"{path.name}: names no project")
        for name, table in tables.items():
            if name in sessions:
                raise DataError(f"{path.name}: the id {name} is already taken")
            sessions[name] = load_session(name, project, table, today)
    return sessions


def labelled(row: dict[str, Any], set_name: str, kind: str, sessions: dict[str, Session]) -> Query:
    text, names = row["text"], row.get("answers", [])
    if unknown := [name for name in names if name not in sessions]:
        raise DataError(f"{text!r}: no session is named {unknown[0]}")
    if set_name not in SETS or bool(names) == (kind in ("no_answer", "unrelated")):
        raise DataError(f"{text!r}: its set is unknown, or its answers do not suit the kind {kind}")
    if names:
        text = text.replace("{month}", f"{sessions[names[0]].start:%B}")
    return Query(set_name, kind, text, tuple(sessions[name].id for name in names))


def load_queries(sessions: dict[str, Session]) -> list[Query]:
    queries: dict[str, Query] = {}
    for name in SETS:
        for row in read(HERE / "queries" / f"{name}.toml")["queries"]:
            if row["kind"] not in KINDS or row["text"] in queries:
                raise DataError(f"{row['text']!r}: it is repeated, or its kind is unknown")
            queries[row["text"]] = labelled(row, name, row["kind"], sessions)
    return list(queries.values())


def load_tasks(sessions: dict[str, Session]) -> list[Query]:
    lists = read(HERE / "queries" / "tasks.toml")
    return [
        labelled(row, row["set"], kind, sessions)
        for kind in ("related", "unrelated")
        for row in lists[kind]
    ]


def write(session: Session, home: Path) -> None:
    writer = WRITERS[session.agent](
        home, f"/projects/{session.project}", session.start, session.native_id
    )
    for turn in padded(session.turns, Random(f"padding {session.name}")):
        for step in turn:
            getattr(writer, step.method)(*step.arguments)
    writer.save()


def fingerprint(today: date) -> str:
    """The day is part of it, since a query's "yesterday" is only true on the day of the build."""
    sources = [
        *HERE.glob("sessions/*.toml"),
        *HERE.glob("padding.*"),
        HERE / "script.py",
        HERE / "builder.py",
    ]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources)))
    return f"{today} {digest.hexdigest()}"


def build(folder: Path) -> Benchmark:
    """Reuses what an earlier call left in the folder, unless the day or the sessions
    have changed.
    """
    today = datetime.now(UTC).date()
    sessions = load_sessions(today)
    queries, tasks = load_queries(sessions), load_tasks(sessions)
    stamp, current = folder / STAMP, fingerprint(today)
    if folder.exists() and not stamp.exists() and (folder.is_file() or any(folder.iterdir())):
        raise DataError(f"{folder} is neither an empty folder nor an earlier build")
    machine = Machine(folder, "inline")
    if not stamp.exists() or stamp.read_text("utf-8") != current:
        # Marks the folder as ours first, so that an interrupted build can be redone.
        stamp.write_text("", "utf-8")
        for stale in (machine.home, machine.data):
            shutil.rmtree(stale, ignore_errors=True)
        for session in sessions.values():
            write(session, machine.home)
        machine.scan()
        stamp.write_text(current, "utf-8")
    return Benchmark(
        machine, {session.id: session for session in sessions.values()}, queries, tasks
    )
