"""Notes between the agents of a repository, and what notes and tasks share: names, text limits and
scope.
"""

import sqlite3
from collections.abc import Sequence
from typing import Any, NamedTuple

from threadline.errors import ThreadlineError, usage
from threadline.redaction import redact
from threadline.store.lookup import json_list
from threadline.system import folder_names
from threadline.system.clock import now, timestamp
from threadline.system.git_repository import is_same_remote
from threadline.text import clean, one_line
from threadline.v1 import tasks_pb2 as pb
from threadline.v1.search_pb2 import RepoRef
from threadline.v1.work_pb2 import Place

VERIFIER = "threadline"
NEWEST = 2**62
LONGEST_LINE, LONGEST_TEXT = 200, 4000
_SHORTEST_SESSION_PREFIX = 8
IN_REPOSITORY = "is_in_repository(repo, remote, :repo, :remote)"


class Repository(NamedTuple):
    """work.db, as one repository sees it."""

    db: sqlite3.Connection
    path: str
    remote: str

    @classmethod
    def at(cls, db: sqlite3.Connection, here: Place, confined: bytes) -> "Repository":
        if not here.repo:
            raise usage("The request names no repository.", "Set `here`.")
        db.create_function("is_in_repository", 4, _is_in_repository, deterministic=True)
        if not confined:
            return cls(db, here.repo, here.remote)
        only = RepoRef.FromString(confined)
        if not (
            here.remote == only.remote if here.remote and only.remote else here.repo == only.path
        ):
            raise ThreadlineError(
                "not_found", "This server cannot see that repository.", "Leave out `repo`."
            )
        return cls(db, only.path, only.remote)

    def query(self, sql: str, **values: Any) -> list[sqlite3.Row]:
        return self.db.execute(sql, {"repo": self.path, "remote": self.remote, **values}).fetchall()


def _is_in_repository(stored_path: str, stored_remote: str, path: str, remote: str) -> bool:
    if remote and stored_remote == remote:
        return True
    if folder_names.key(stored_path) != folder_names.key(path):
        return False
    # Two machines may keep different projects at one path.
    return not remote or is_same_remote(stored_remote, remote)


def post(repository: Repository, request: pb.PostNoteRequest, task: str) -> pb.BoardNote:
    if not (text := checked(request.text, "note", LONGEST_TEXT)):
        raise usage("The note is empty.", "Give its text.")
    [row] = repository.query(
        "INSERT INTO board (repo, remote, at, author, recipient, task, text)"
        " VALUES (:repo, :remote, :at, :author, :to, :task, :text) RETURNING *",
        at=now(),
        author=actor(request.actor),
        to=name(request.to),
        task=task,
        text=text,
    )
    return note(row)


def rows(
    repository: Repository, before: int, most: int, to: str = "", task: str = "", after: int = 0
) -> list[sqlite3.Row]:
    """One page of the board's notes. Newest first."""
    return repository.query(
        f"SELECT * FROM board WHERE {IN_REPOSITORY} AND seq > :after AND seq < :before AND :task"
        " IN ('', task)"
        " AND (:to = '' OR recipient IN (SELECT value FROM json_each(:addresses))) ORDER BY seq"
        " DESC LIMIT :most",
        after=after,
        before=before,
        task=task,
        to=to,
        addresses=addresses(to),
        most=most,
    )


def note(row: sqlite3.Row) -> pb.BoardNote:
    return pb.BoardNote(
        id=row["seq"],
        at=timestamp(row["at"]),
        author=row["author"],
        to=row["recipient"],
        task_id=row["task"],
        text=redact(row["text"]),
    )


def last_shown(found: Sequence[sqlite3.Row], limit: int) -> int:
    """Where the next page starts. Zero when there is none."""
    return found[limit - 1]["seq"] if len(found) > limit else 0


def checked(text: str, what: str, longest: int) -> str:
    """A text that is fit to store.

    Masked before it is stored too, since nothing can be taken out of the log.
    """
    if len(text := clean(text).strip()) > longest:
        message = f"The {what} has {len(text):,} characters, and the most is {longest:,}."
        raise usage(message, "Shorten it, or put the rest in a file and name that.")
    return redact(text)


def name(typed: str) -> str:
    return one_line(checked(typed, "name", LONGEST_LINE)).casefold()


def actor(typed: str) -> str:
    if (who := name(typed)) in ("", VERIFIER):
        raise usage(f"Nobody can act as {who!r}.", "Give another name with --as.")
    return who


def addresses(who: str) -> str:
    """The names under which someone is reached.

    As a JSON list. A session, AGENT:ID, also answers to its agent's name and to its short id.
    """
    agent, _, native = who.partition(":")
    starts = [native[:end] for end in range(_SHORTEST_SESSION_PREFIX, len(native) + 1)]
    return json_list(filter(None, [who, agent, *starts, *(f"{agent}:{start}" for start in starts)]))
