"""Adds a session's rows to the database of an agent that has no importer: all of them or none, and
only new ones.
"""

import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

_PATIENCE_SECONDS = 20


def insert(database: Path, tables: Mapping[str, Sequence[Mapping[str, object]]]) -> None:
    """Add the rows in one transaction.

    It raises sqlite3.Error for a missing file, table or column, and for a key that is taken.
    """
    address = f"{database.absolute().as_uri()}?mode=rw"
    with (
        closing(
            sqlite3.connect(
                address, timeout=_PATIENCE_SECONDS, isolation_level="IMMEDIATE", uri=True
            )
        ) as db,
        db,
    ):
        for table, rows in tables.items():
            for row in rows:
                columns = ", ".join(map(_quoted, row))
                marks = ", ".join("?" * len(row))
                # OR ABORT overrides a table that would replace a row on a conflict.
                db.execute(
                    f"INSERT OR ABORT INTO {_quoted(table)} ({columns}) VALUES ({marks})",
                    [*row.values()],
                )


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
