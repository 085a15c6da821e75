"""The kinds of damage, and how each is put to a person."""

from collections.abc import Iterable
from enum import StrEnum

from threadline.v1.maintenance_pb2 import Damage

REPAIR = "Run `threadline db repair --apply`."
_SESSIONS_NAMED = 100


class Kind(StrEnum):
    CORRUPT = "corrupt"
    ORPHANS = "orphans"
    ORIGINAL_DAMAGED = "original_damaged"
    EVENT_DAMAGED = "event_damaged"
    TOTALS_WRONG = "totals_wrong"
    INDEX_MISSING = "index_missing"
    INDEX_DAMAGED = "index_damaged"
    INDEX_DIFFERS = "index_differs"
    RESTORE_UNFINISHED = "restore_unfinished"


def repairable(
    kind: Kind, path: str, reason: str, repair: str, sessions: Iterable[str] = ()
) -> Damage:
    return Damage(
        kind=kind, path=path, reason=reason, fix=REPAIR, repair=repair, session_ids=_some(sessions)
    )


def lasting(kind: Kind, path: str, reason: str, sessions: Iterable[str] = ()) -> Damage:
    """Damage to something that has no other copy here."""
    restore = (
        f"Run `threadline db restore BACKUP --only {path.removesuffix('.db')}`, which keeps the"
        " damaged file."
    )
    otherwise = (
        "forget those sessions"
        if (named := _some(sessions))
        else "copy the file and try `sqlite3 .recover`"
    )
    return Damage(
        kind=kind,
        path=path,
        reason=reason,
        fix=f"{restore} Without a backup, {otherwise}.",
        session_ids=named,
    )


def _some(sessions: Iterable[str]) -> list[str]:
    return sorted(set(sessions))[:_SESSIONS_NAMED]
