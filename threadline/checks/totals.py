"""Counts again what the archive keeps running totals of."""

import sqlite3

from threadline.store.tallies import KEYS, MEASURES, Cut, event_share, usage_share

_UNBALANCED = " OR ".join(f"sum({name}) != 0" for name in MEASURES)
_TAKEN = ", ".join(f"-{name}" for name in MEASURES)
_SETTLED = "SELECT id FROM sessions LEFT JOIN tallied ON session = id WHERE NOT stale AND visible"


def miscounted_sessions(db: sqlite3.Connection) -> list[int]:
    """Days are left out, since they depend on the time zone. So are sessions that are still being read."""
    columns = ", ".join((*KEYS[1:], *MEASURES))
    counted = [
        f"SELECT session, {', '.join(values[1:])} FROM {table} one WHERE {counts}"
        for table, (values, counts) in {"events": event_share("one", -1), "usage": usage_share("one", -1)}.items()
    ]
    itself = ["-(relation IS NOT 'subagent')", "-(relation IS 'subagent')", *["0"] * (len(MEASURES) - 2)]
    shares = [
        *(f"SELECT session, {columns} FROM {table}" for table in ("session_tallies", "tally_changes")),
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
        keys = ", ".join(("provider", "host", *cut.columns))
        of_calls = " WHERE action != ''" * ("tool" in cut.columns)
        query = (
            f"SELECT 1 FROM (SELECT {keys}, {', '.join(MEASURES)} FROM tallies WHERE cut = ?"
            f" UNION ALL SELECT {keys}, {_TAKEN} FROM session_tallies JOIN tallied USING (session){of_calls})"
            f" GROUP BY {keys} HAVING {_UNBALANCED}"
        )
        if db.execute(query, (cut.value,)).fetchone():
            return False
    return True
