"""What could not be read from the agents' files."""

import sqlite3
from collections.abc import Iterable

from threadline.model import ProblemKind
from threadline.store.lookup import json_list
from threadline.v1 import history_pb2


def standing_problems(db: sqlite3.Connection, providers: Iterable[str]) -> list[history_pb2.Problem]:
    rows = db.execute(
        "SELECT * FROM problems WHERE provider IN (SELECT value FROM json_each(?)) ORDER BY path, rowid",
        (json_list(providers),),
    )
    return [problem_message(row["path"], row["reason"], row["kind"], row["provider"], row["reported"]) for row in rows]


def problem_message(path: str, reason: str, kind: str, provider: str, reported: bool = False) -> history_pb2.Problem:
    return history_pb2.Problem(
        path=path,
        reason=reason,
        provider=provider,
        new=not reported or kind == ProblemKind.FAILED,
        incomplete=kind in (ProblemKind.FAILED, ProblemKind.SKIPPED),
    )
