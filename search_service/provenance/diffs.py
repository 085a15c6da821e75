"""Each file before and after a session, from the archive alone."""

import difflib
import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable

import msgspec

from search_service.provenance import file_uses, patches
from search_service.provenance.patches import Recorded
from search_service.sessions import steps
from threadline.model import Backup
from threadline.redaction import redact
from threadline.rpc import cursors
from threadline.store.blobs import original_bytes
from threadline.store.lookup import full_id, json_list
from threadline.text import clean, count
from threadline.v1 import provenance_pb2 as pb

_LARGEST_FILE = 400_000
_PAGE_BYTES = 1_000_000


class _Facts(msgspec.Struct):
    backups: dict[str, list[Backup]] = {}


def diff(db: sqlite3.Connection, session: sqlite3.Row, request: pb.DiffRequest) -> pb.DiffResponse:
    response = pb.DiffResponse(session_id=full_id(session))
    name = f"{full_id(session)} {request.path}".encode()
    after = cursors.decode(name, request.cursor, str) if request.cursor else ""
    changes, unrecorded = defaultdict(list), 0
    for call in db.execute(
        "SELECT * FROM events INDEXED BY events_done WHERE session IN (SELECT value FROM"
        " json_each(?))"
        " AND action IN ('edit', 'plan') AND action = 'edit' AND NOT failed AND counted"
        " ORDER BY at, id",
        (json_list(one["id"] for one in file_uses.family(db, session)),),
    ).fetchall():
        found = patches.recorded(db, call)
        unrecorded += not found and not steps.came_to_nothing(db, call)
        for change in found:
            changes[change.edit.path].append(change)
    backups = msgspec.msgpack.decode(session["facts"], type=_Facts).backups
    ending = "/" + request.path.replace("\\", "/").removeprefix("./").lstrip("/")
    limit = cursors.page_size(request.limit, 200, 2000)
    paths = sorted(
        path
        for path in changes
        if path > after and (not request.path or f"/{path}".replace("\\", "/").endswith(ending))
    )
    for number, path in enumerate(paths):
        if number == limit or response.ByteSize() > _PAGE_BYTES:
            response.next_cursor = cursors.encode(name, paths[number - 1])
            break
        copies = [(one.at, _content(db, session["id"], one)) for one in backups.get(path, [])]
        response.files.append(_file(path, changes[path], copies, clean if request.raw else _masked))
    if unrecorded:
        message = (
            f"The agent recorded no patch for {count(unrecorded, 'edit')};"
            " `threadline files` names the files."
        )
        response.notices.add(kind="no_patch", message=message)
    return response


def _masked(text: str) -> str:
    return redact(clean(text))


def _lines(text: str) -> list[str]:
    """The lines of a text.

    As git counts them: `splitlines` would also break at a form feed or U+2028.
    """
    lines = re.split(r"\r?\n", text)
    return lines if lines[-1] else lines[:-1]


def _content(db: sqlite3.Connection, session: int, backup: Backup) -> str | None:
    """The text of an agent's backup of a file.

    None when the agent deleted it before it was archived, or it is too large or no text.
    """
    if not backup.name:
        return ""
    row = db.execute(
        "SELECT id, size FROM session_sources JOIN files USING (source) WHERE session = ?1"
        " AND substr(name, -length(?2)) = ?2 ORDER BY id DESC",
        (session, f"/{backup.name}"),
    ).fetchone()
    data = (
        b"".join(original_bytes(db, row["id"])) if row and row["size"] <= _LARGEST_FILE else b"\0"
    )
    return None if b"\0" in data else data.decode("utf-8", "replace")


def _file(
    path: str,
    changes: list[Recorded],
    copies: list[tuple[int, str | None]],
    mask: Callable[[str], str],
) -> pb.FileDiff:
    known = [(at, text) for at, text in copies if text is not None]
    has_backup = bool(known) and known[0][0] <= changes[0].at
    before = None
    if has_backup:
        before = known[0][1]
    elif changes[0].edit.change == "add":
        before = ""
    content = before
    # A backup is the truth at its time, whatever a shell command did before it.
    timeline: list[tuple[int, str | Recorded]] = [*known[1:], *((one.at, one) for one in changes)]
    for _, step in sorted(timeline, key=lambda pair: pair[0]):
        content = step if isinstance(step, str) else patches.applied(content, step)
    is_new = before == "" and (has_backup or changes[0].edit.change == "add")
    change = "add" if is_new else "update"
    if changes[-1].edit.change == "delete":
        change = "delete"
    file = pb.FileDiff(path=mask(path), change=change, edit_count=len(changes))
    if before is not None and content is not None and len(content) <= _LARGEST_FILE:
        file.basis = pb.BASIS_BACKUPS if has_backup else pb.BASIS_EDITS
        file.before = mask(before)
        file.after = mask(content)
        file.diff = "\n".join(
            list(difflib.unified_diff(_lines(file.before), _lines(file.after), lineterm=""))[2:]
        )
    else:
        text = mask(
            "\n".join(
                one.edit.diff if one.edit.diff.startswith("@@") else f"@@\n{one.edit.diff}"
                for one in changes
                if one.edit.diff
            )
        )
        file.basis = pb.BASIS_HUNKS
        file.diff = text[:_LARGEST_FILE]
        file.truncated = len(text) > _LARGEST_FILE
        sides = list(patches.hunks(file.diff))
        file.before = "\n…\n".join("\n".join(hunk.old) for hunk in sides if hunk.old)
        file.after = "\n…\n".join("\n".join(hunk.new) for hunk in sides if hunk.new)
    for hunk in patches.hunks(file.diff):
        file.added = file.added + len(hunk.added)
        file.removed = file.removed + len(hunk.removed)
    return file
