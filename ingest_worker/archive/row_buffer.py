"""Inserts rows many to a statement.

Each statement journals the pages that it touches, moves the AUTOINCREMENT counter and hands over
the GIL, which together cost several times what a row does.
"""

import sqlite3
from collections.abc import Sequence
from functools import cache
from itertools import chain

# Few sizes, so that the connection's cache keeps every statement.
_ROWS_AT_ONCE = (128, 32, 8, 2, 1)


class RowBuffer:
    def __init__(self, opening: str, closing: str = "") -> None:
        """The statement is `opening VALUES (...) closing`."""
        self._opening, self._closing = opening, closing
        self.rows: list[Sequence[object]] = []

    def flush(self, db: sqlite3.Connection) -> None:
        rows, self.rows, start = self.rows, [], 0
        for size in _ROWS_AT_ONCE:
            while len(rows) - start >= size:
                statement = f"{self._opening} VALUES {_marks(len(rows[0]), size)} {self._closing}"
                db.execute(statement, list(chain.from_iterable(rows[start : start + size])))
                start += size


@cache
def _marks(columns: int, rows: int) -> str:
    return ",".join([f"({','.join('?' * columns)})"] * rows)
