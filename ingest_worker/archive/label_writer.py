"""Changes a session's labels. Of two changes to one label, the later stands."""

import re
import sqlite3
from collections.abc import Iterable

from threadline import agents
from threadline.errors import ThreadlineError, usage
from threadline.redaction import redact
from threadline.store import labels, lookup
from threadline.store.labels import Kind, Label
from threadline.store.secrets import scrubbed_values
from threadline.system.clock import now
from threadline.text import one_line
from threadline.v1.ingest_pb2 import LabelRequest

_LONGEST_NAME, _LONGEST_TAG, _MOST_TAGS = 120, 50, 50


def change(db: sqlite3.Connection, request: LabelRequest) -> None:
    session = lookup.find_session(db, request.session)["id"]
    if {*map(labels.folded, request.tags)} & {*map(labels.folded, request.untags)}:
        raise usage("A tag is both added and removed.", "Give it to --tag or to --untag.")
    if request.HasField("name"):
        if name := one_line(request.name):
            _check_name(name)
            _check_unused(db, session, name)
        _set(db, session, Kind.NAME, name, removed=not name)
    for tag in request.untags:
        _set(db, session, Kind.TAG, tag, removed=True)
    for tag in request.tags:
        _check_tag(tag)
        _set(db, session, Kind.TAG, tag, removed=False)
    if request.tags and len(labels.of(db, session).tags) > _MOST_TAGS:
        raise usage(f"A session has at most {_MOST_TAGS} tags.", "Remove some with --untag.")
    if request.HasField("star"):
        _set(db, session, Kind.STAR, "", removed=not request.star)


def check(label: Label) -> None:
    """Refuse a label from another archive that could not have been given here."""
    if label.kind == Kind.TAG:
        _check_tag(label.text)
    elif label.kind == Kind.NAME and not label.removed:
        _check_name(one_line(label.text))
    elif label.text:
        raise usage("A star or a removed name has a text.", "Leave it out.")


def merge(db: sqlite3.Connection, session: int, changes: Iterable[Label]) -> None:
    scrubbed = scrubbed_values(db)
    for given in changes:
        label = Label(given.kind, scrubbed.clean_text(given.text), given.removed, given.changed_at)
        db.execute(
            "INSERT INTO labels VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET"
            " text = excluded.text, folded = excluded.folded, removed = excluded.removed,"
            " changed_at = excluded.changed_at WHERE excluded.changed_at > changed_at",
            (
                session,
                label.kind,
                _slot(label.kind, label.text),
                one_line(label.text),
                labels.folded(label.text),
                label.removed,
                label.changed_at,
            ),
        )


def _set(db: sqlite3.Connection, session: int, kind: Kind, text: str, removed: bool) -> None:
    before = db.execute(
        "SELECT changed_at FROM labels WHERE session = ? AND kind = ? AND slot = ?",
        (session, kind, _slot(kind, text)),
    ).fetchone()
    if before:
        # The change must stand even if the clock was set back.
        merge(db, session, [Label(kind, text, removed, max(now(), before[0] + 1))])
    elif not removed:
        merge(db, session, [Label(kind, text, removed, now())])


def _slot(kind: Kind, text: str) -> str:
    return labels.folded(text) if kind == Kind.TAG else ""


def _check_name(name: str) -> None:
    """A name is typed in place of an id, so it must not read as anything else there."""
    if not 0 < len(name) <= _LONGEST_NAME:
        raise usage(f"A name has 1 to {_LONGEST_NAME} characters.", "Choose a shorter one.")
    if labels.folded(name) == lookup.LAST:
        raise usage("`last` always means the latest session.", "Choose another name.")
    if (start := re.fullmatch(r"([\w-]+):\S*", name)) and agents.is_built_in(start[1]):
        raise usage("That name would be taken for an id.", "Put a space after the colon.")
    if re.search(r"\S#\d+$", name):
        raise usage("That name would be taken for an event, ID#SEQ.", "Put a space before the #.")


def _check_unused(db: sqlite3.Connection, session: int, name: str) -> None:
    if lookup.is_an_id(db, name):
        raise usage("That name is a session's id, or the start of one.", "Choose another name.")
    for other in lookup.with_name(db, name):
        if other["id"] != session:
            holder = lookup.short_id(db, other)
            raise ThreadlineError(
                "name_taken",
                f"{holder} already has the name {redact(name)!r}.",
                f"Choose another, or free it with `threadline label {holder} --no-name`.",
            )


def _check_tag(tag: str) -> None:
    if not re.fullmatch(rf"[^\s,]{{1,{_LONGEST_TAG}}}", tag) or tag != one_line(tag):
        raise usage(
            f"A tag is one word of 1 to {_LONGEST_TAG} characters.", "Join its words with a dash."
        )
