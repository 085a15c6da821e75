"""Counts again what the archive keeps running totals of."""

import sqlite3

from threadline.store import charges
from threadline.store.tallies import KEYS, MEASURES, Cut, event_share, usage_share

_UNBALANCED = " OR ".join(f"sum({name}) != 0" for name in MEASURES)
_TAKEN = ", ".join(f"-{name}" for name in MEASURES)
_SETTLED = "SELECT id FROM sessions LEFT JOIN tallied ON session = id WHERE NOT stale AND visible"


def miscounted_sessions(db: sqlite3.Connection) -> list[int]:
    """The sessions whose stored totals differ from their events.

    Times are left out, since what has none takes its session's. So are sessions that are still
    being read.
    """
    columns = ", ".join((*KEYS[1:], *MEASURES))
    counted = [
        f"SELECT session, {', '.join(values[1:])} FROM {table} one WHERE {counts}"
        for table, (values, counts) in {
            "events": event_share("one", -1),
            "usage": usage_share("one", -1),
        }.items()
    ]
    itself = [
        "-(relation IS NOT 'subagent')",
        "-(relation IS 'subagent')",
        *["0"] * (len(MEASURES) - 2),
    ]
    shares = [
        *(
            f"SELECT session, {columns} FROM {table}"
            for table in ("session_tallies", "tally_changes")
        ),
        *counted,
        f"SELECT id, '', '', '', {', '.join(itself)} FROM sessions",
    ]
    query = (
        f"SELECT session FROM ({' UNION ALL '.join(shares)})"
        f" WHERE session IN ({_SETTLED} AND (session IS NULL OR basis NOTNULL))"
        f" GROUP BY session, {', '.join(KEYS[1:])} HAVING {_UNBALANCED}"
    )
    return sorted({row[0] for row in db.execute(query)})


def sessions_lacking_events(db: sqlite3.Connection) -> list[int]:
    query = (
        "SELECT id FROM sessions WHERE NOT stale"
        " AND event_count != (SELECT count(*) FROM events WHERE session = sessions.id)"
    )
    return [row[0] for row in db.execute(query)]


def add_up(db: sqlite3.Connection) -> bool:
    """Whether the archive's totals are the sum of its sessions'."""
    for cut in Cut:
        keys = ", ".join(cut.columns)
        start = f"at / {cut.period} * {cut.period}" if cut.period else "0"
        of_calls = " WHERE action != ''" if "tool" in cut.columns else ""
        query = (
            f"SELECT 1 FROM (SELECT at, {keys}, {', '.join(MEASURES)} FROM tallies WHERE cut = ?"
            f" UNION ALL SELECT {start}, {keys}, {_TAKEN} FROM session_tallies JOIN tallied USING"
            f" (session){of_calls})"
            f" GROUP BY at, {keys} HAVING {_UNBALANCED}"
        )
        if db.execute(query, (cut.number,)).fetchone():
            return False
    return _charges_add_up(db)


def _charges_add_up(db: sqlite3.Connection) -> bool:
    parts = ["SELECT * FROM charges"]
    taken = [f"-{name}" for name in charges.AMOUNTS]
    for cut in charges.Cut:
        parts.append(f"SELECT {', '.join([*cut.keys('one'), *taken])} FROM session_charges one")
    unbalanced = " OR ".join(f"sum({name}) != 0" for name in charges.AMOUNTS)
    query = (
        f"SELECT 1 FROM ({' UNION ALL '.join(parts)}) GROUP BY {charges.CUT_KEYS}"
        f" HAVING {unbalanced}"
    )
    return not db.execute(query).fetchone()
