"""What SQLite itself can say about a database."""

import re
import sqlite3
from collections import Counter
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

from threadline.store.checks.damage import Kind, lasting, repairable
from threadline.text import count, one_line
from threadline.v1.maintenance_pb2 import Damage

_OF_AN_INDEX = re.compile(r"row \d+ missing from index |wrong # of entries in index ")


@contextmanager
def noting_corruption(path: Path, found: list[Damage]) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        name = getattr(error, "sqlite_errorname", "SQLITE_ERROR")
        # A plain error, from a fixed query, means that a table or a column is gone, or that a text
        # is not UTF-8.
        if not name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
            raise
        found.append(
            lasting(
                Kind.CORRUPT,
                path.name,
                f"SQLite cannot read it: {str(error).partition(' with ')[0]}.",
            )
        )


def corruption(db: sqlite3.Connection, path: Path, can_repair: bool = False) -> list[Damage]:
    faults = [row[0] for row in db.execute("PRAGMA integrity_check")]
    if faults == ["ok"]:
        return []
    reason = (
        "SQLite finds it damaged:"
        f" {one_line(faults[0].removeprefix('*** in database main ***'), 200)}"
    )
    if can_repair and all(map(_OF_AN_INDEX.match, faults)):
        return [
            repairable(
                Kind.CORRUPT, path.name, reason, "Build SQLite's own indexes again from the tables."
            )
        ]
    return [lasting(Kind.CORRUPT, path.name, reason)]


def orphans(db: sqlite3.Connection, path: Path, derived: Container[str] = ()) -> list[Damage]:
    """The rows that refer to something that is gone.

    `derived` names the tables whose rows are of no use without what they belong to.
    """
    found = []
    for (table, parent), rows in Counter(
        (row[0], row[2]) for row in db.execute("PRAGMA foreign_key_check")
    ).items():
        reason = f"The table {table} has {count(rows, 'row')} whose row in {parent} is gone."
        if table in derived:
            found.append(
                repairable(
                    Kind.ORPHANS, path.name, reason, "Delete those rows, which are all derived."
                )
            )
        else:
            found.append(lasting(Kind.ORPHANS, path.name, reason))
    return found
