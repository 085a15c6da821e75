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
    return [
        history_pb2.Problem(
            path=row["path"],
            reason=row["reason"],
            provider=row["provider"],
            new=not row["reported"] or row["kind"] == ProblemKind.FAILED,
            incomplete=row["kind"] in (ProblemKind.FAILED, ProblemKind.SKIPPED),
        )
        for row in rows
    ]
