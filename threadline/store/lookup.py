"""Finds sessions by the ids and names that people type."""

import json
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from os.path import commonprefix

from threadline.errors import ThreadlineError, usage
from threadline.redaction import redact
from threadline.store import labels
from threadline.text import one_line

LAST = "last"
_SHORTEST_ID = 8
_CANDIDATES_SHOWN = 20
_TITLE_WIDTH = 60
# The part of an id that many sessions have in common.
_FIXED_OPENING = re.compile(r"(?:.*[@/])?(?:ses(?:s|sion)?[-_]|20\d{6}_)?")
_asking: ContextVar[Sequence[str]] = ContextVar("asking", default=())

EACH = "(SELECT value FROM json_each(?))"
"""For `IN`, with a `json_list` as its parameter."""


def full_id(session: sqlite3.Row) -> str:
    return f"{session['provider']}:{session['native_id']}"


def json_list(values: Iterable[object]) -> str:
    """A list as one parameter, which has no length limit."""
    return json.dumps(list(values))


def is_forgotten(db: sqlite3.Connection, provider: str, native_id: str) -> bool:
    query = "SELECT 1 FROM forgotten WHERE provider = ? AND native_id = ?"
    return db.execute(query, (provider, native_id)).fetchone() is not None


@contextmanager
def asked_by(native_ids: Sequence[str]) -> Iterator[None]:
    """Within this, `last` is none of the sessions that the caller runs in."""
    before = _asking.get()
    _asking.set(native_ids)
    try:
        yield
    finally:
        # Not `reset`, which fails when a stream is closed by another thread.
        _asking.set(before)


def find_session(db: sqlite3.Connection, typed: str) -> sqlite3.Row:
    """Tries `last`, a whole or native id, a session's name, and a unique prefix of an id."""
    if labels.folded(typed) == LAST:
        return _last(db)
    named = with_name(db, typed)
    if named and not _is_whole_id(db, typed):
        if len(named) > 1:  # An import can bring a name that is in use.
            message = f"Several sessions have the name {typed}."
            raise ThreadlineError("ambiguous", message, "Give one's id.", _titles(named))
        return named[0]
    if session := resolve(db, typed, "(SELECT * FROM sessions WHERE visible)"):
        return session
    if resolve(db, typed, "forgotten"):
        fix = f"Run `threadline forget --undo {typed}` to let it be scanned again."
        raise ThreadlineError("not_found", f"Session {typed} was forgotten.", fix)
    fix = "`threadline list` shows the ids, and `threadline search` finds a session by its words."
    raise ThreadlineError("not_found", f"No session has the id or name {typed}.", fix)


def with_name(db: sqlite3.Connection, name: str) -> list[sqlite3.Row]:
    query = f"SELECT * FROM sessions WHERE visible AND {labels.HAS_LABEL} LIMIT ?"
    return db.execute(query, (labels.Kind.NAME, labels.folded(name), _CANDIDATES_SHOWN)).fetchall()


def is_an_id(db: sqlite3.Connection, text: str) -> bool:
    """Whether it is a session's id, or as much of one as a listing shows."""
    if len(text) < _SHORTEST_ID:
        return _is_whole_id(db, text)
    query = "SELECT 1 FROM sessions WHERE native_id >= ?1 AND native_id < ?1 || char(1114111)"
    return db.execute(query, (text,)).fetchone() is not None or _is_whole_id(db, text)


def _is_whole_id(db: sqlite3.Connection, text: str) -> bool:
    query = (
        "SELECT 1 FROM sessions WHERE visible AND"
        " (native_id = ? OR (provider = ? AND native_id = ?))"
    )
    return db.execute(query, (text, *text.partition(":")[::2])).fetchone() is not None


def _last(db: sqlite3.Connection) -> sqlite3.Row:
    session: sqlite3.Row | None = db.execute(
        "SELECT * FROM sessions WHERE visible AND relation IS NOT 'subagent' AND NOT automated"
        f" AND native_id NOT IN {EACH} ORDER BY updated_at DESC, id DESC LIMIT 1",
        (json_list(_asking.get()),),
    ).fetchone()
    if not session:
        message = "There is no earlier session for `last` to stand for."
        raise ThreadlineError("not_found", message, "`threadline list` shows what is archived.")
    return session


def _titles(rows: Iterable[sqlite3.Row]) -> dict[str, str]:
    return {
        full_id(row): one_line(redact(dict(row).get("title") or ""), _TITLE_WIDTH) for row in rows
    }


def resolve(db: sqlite3.Connection, typed: str, table: str) -> sqlite3.Row | None:
    if not typed:
        raise usage("The session id is empty.", "`threadline list` shows the ids.")
    provider, colon, rest = typed.partition(":")
    readings = [(provider, rest), (None, typed)] if colon else [(None, typed)]
    for named, prefix in readings:
        rows: list[sqlite3.Row] = db.execute(
            f"SELECT * FROM {table} WHERE native_id >= ?1 AND native_id < ?1 || char(1114111)"
            " AND provider = coalesce(?2, provider) ORDER BY native_id LIMIT ?3",
            (prefix, named, _CANDIDATES_SHOWN),
        ).fetchall()
        rows = [row for row in rows if row["native_id"] == prefix] or rows
        if len(rows) > 1:
            raise ThreadlineError(
                "ambiguous",
                f"{typed} fits several sessions.",
                "Give more of the id.",
                _titles(rows),
            )
        if rows:
            return rows[0]
    return None


def short_id(db: sqlite3.Connection, session: sqlite3.Row) -> str:
    native_id: str = session["native_id"]
    neighbours = [
        db.execute(
            f"SELECT native_id FROM sessions WHERE native_id {side} ? AND provider = ?"
            f" ORDER BY native_id {order} LIMIT 1",
            (native_id, session["provider"]),
        ).fetchone()
        for side, order in (("<", "DESC"), (">", "ASC"))
    ]
    shared = max((len(commonprefix([native_id, row[0]])) for row in neighbours if row), default=0)  # noqa: RUF071
    fixed = _FIXED_OPENING.match(native_id)
    shortest = _SHORTEST_ID + (fixed.end() if fixed else 0)
    # Two spare characters keep it unique as more sessions arrive.
    length = max(shared + 3, shortest)
    # A dash at the end looks like a mistake, and is lost when the id is copied with a double click.
    while length < len(native_id) and not native_id[length - 1].isalnum():
        length += 1
    return f"{session['provider']}:{native_id[:length]}"


def relative_id(
    db: sqlite3.Connection, provider: str, native_id: str, given_id: str, is_parent: bool
) -> str:
    """The session that another's records mean by an id: the last one born before it, or the first
    child after it.
    """
    comparison, order = ("<=", "DESC") if is_parent else (">=", "ASC")
    row = db.execute(
        "SELECT other.native_id FROM births own JOIN births other USING (provider)"
        " WHERE provider = ? AND own.native_id = ? AND other.given_id = ? AND other.born_at"
        f" {comparison} own.born_at"
        f" ORDER BY other.host = own.host DESC, other.born_at {order} LIMIT 1",
        (provider, native_id, given_id),
    ).fetchone()
    return row[0] if row else given_id
