"""The names, tags and stars that a person gives to sessions, as history.db holds them."""

import sqlite3
import unicodedata
from enum import StrEnum
from typing import NamedTuple

from threadline.text import one_line


class Kind(StrEnum):
    NAME = "name"
    TAG = "tag"
    STAR = "star"


class Label(NamedTuple):
    """The latest change to a session's name, its star or one of its tags."""

    kind: Kind
    text: str
    removed: bool
    changed_at: int


class Labels(NamedTuple):
    name: str
    tags: list[str]
    starred: bool


HAS_LABEL = "id IN (SELECT session FROM labels WHERE kind = ? AND folded = ? AND NOT removed)"
"""A condition on `sessions`. It takes a kind and a `folded` text, which is empty for a star."""


def folded(text: str) -> str:
    """The form in which two names, or two tags, are the same."""
    return unicodedata.normalize("NFKC", one_line(text)).casefold()


def changes(db: sqlite3.Connection, session: int) -> list[Label]:
    rows = db.execute(
        "SELECT kind, text, removed, changed_at FROM labels WHERE session = ? ORDER BY kind, slot",
        (session,),
    )
    return [Label(Kind(kind), text, bool(removed), at) for kind, text, removed, at in rows]


def of(db: sqlite3.Connection, session: int) -> Labels:
    present = [label for label in changes(db, session) if not label.removed]
    return Labels(
        name=next((label.text for label in present if label.kind == Kind.NAME), ""),
        tags=[label.text for label in present if label.kind == Kind.TAG],
        starred=any(label.kind == Kind.STAR for label in present),
    )
