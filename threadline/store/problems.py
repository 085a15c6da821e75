"""What could not be read from the agents' files."""

import sqlite3
from collections.abc import Iterable

from threadline.model import ProblemKind
from threadline.store.lookup import json_list
from threadline.v1 import history_pb2


def standing_problems(
    db: sqlite3.Connection, providers: Iterable[str], host: str | None = None
) -> list[history_pb2.Problem]:
    """What could not be read, and still cannot.

    Of one machine, or of all, in which case those of the others name theirs.
    """
    problems = []
    for row in db.execute(
        "SELECT problems.*, name FROM problems LEFT JOIN hosts ON id = host AND ?2 IS NULL"
        " WHERE provider IN (SELECT value FROM json_each(?1)) AND host = coalesce(?2, host)"
        " ORDER BY path, problems.rowid",
        (json_list(providers), host),
    ):
        problems.append(
            problem_message(
                row["path"], row["reason"], row["kind"], row["provider"], row["reported"]
            )
        )
        problems[-1].host_name = row["name"] or ""
    return problems


def problem_message(
    path: str, reason: str, kind: str, provider: str, reported: bool = False
) -> history_pb2.Problem:
    return history_pb2.Problem(
        path=path,
        reason=reason,
        provider=provider,
        new=not reported or kind == ProblemKind.FAILED,
        incomplete=kind in (ProblemKind.FAILED, ProblemKind.SKIPPED),
    )
