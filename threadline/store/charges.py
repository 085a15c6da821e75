"""The part of history.db's format that keeps tokens divided by all that a price depends on.

That is the model, the time and the size of the request. No total holds a price, so a new price
applies to old sessions at once. `ingest_worker.archive.charges` writes `session_charges`, by
quarter of an hour, and triggers sum those into `charges`.
"""

from enum import Enum

from threadline.store.tallies import PLACE, quarter_of
from threadline.system.clock import DAY

TIER_STARTS = (32_000, 100_000, 128_000, 199_999, 200_000, 256_000, 272_000, 512_000, 524_288)
"""Every input size past which some model costs more. Another one takes a migration."""
# More input than this is no one request, but an agent's total for many.
_LARGEST_REQUEST = 1_100_000
BLOCK = 32 * DAY
KINDS = ("model", "size", "is_recorded")
AMOUNTS = ("input", "cache_read", "cache_write", "output", "hour_cache_write", "micro_usd")
COLUMNS = ("at", "session", *KINDS, *PLACE, *AMOUNTS)


class Cut(Enum):
    """The same sums, divided in several ways."""

    BLOCK_AND_REPO = (1, BLOCK, True)
    DAY_AND_REPO = (2, DAY, True)
    DAYS = (3, DAY, False)

    def __init__(self, number: int, period: int, has_repo: bool) -> None:
        self.number, self.period, self.has_repo = number, period, has_repo

    def keys(self, row: str) -> list[str]:
        """SQL for the key in `charges` to which a row of `session_charges` adds."""
        start = f"{row}.at / {self.period} * {self.period}"
        kept = [f"{row}.{name}" for name in (*KINDS, *PLACE)]
        if not self.has_repo:
            kept[-2:] = ["''", "''"]
        return [str(self.number), start, *kept]


CUT_KEYS = ", ".join(("cut", "at", *KINDS, *PLACE))
_SENT = "usage.input + usage.cache_read + usage.cache_write"
_TIERS = " ".join(f"WHEN {_SENT} > {start} THEN {start + 1}" for start in reversed(TIER_STARTS))
_IS_TOO_LARGE = f"{_SENT} > {_LARGEST_REQUEST}"


def _requests(is_total: str) -> str:
    return f"""
SELECT coalesce(nullif(usage.at, 0), first_at) AS at, usage.session AS session,
    usage.model AS model,
    CASE WHEN {is_total} THEN {_SENT} > 0 {_TIERS} ELSE {_SENT} > 0 END AS size,
    coalesce(usd, 0) > 0 AS is_recorded, {", ".join(PLACE)},
    usage.input AS input, usage.cache_read AS cache_read, usage.cache_write AS cache_write,
    usage.output AS output, min(hour_cache_write, usage.cache_write) AS hour_cache_write,
    CAST(round(max(0, min(coalesce(usd, 0), 1e6)) * 1e6) AS INTEGER) AS micro_usd
FROM sessions CROSS JOIN usage ON usage.session = sessions.id
WHERE visible AND {_SENT} + usage.output > 0
    AND coalesce((SELECT counted FROM events WHERE id = usage.event), 1)
"""


REQUESTS = _requests(f"is_total OR {_IS_TOO_LARGE}")
"""Each request that counts, with COLUMNS.

`size` is the least input that its tier takes, or 0 if no input was recorded. `is_recorded` says
that the agent gave a cost itself. A total takes the lowest tier, as most of its requests would.
"""


def by_quarter(condition: str, requests: str = REQUESTS) -> str:
    """SQL for the rows of `session_charges` that some sessions should have."""
    keys = ", ".join(("session", *KINDS))
    sums = ", ".join(f"sum({name})" for name in AMOUNTS)
    return (
        f"SELECT {quarter_of('at')}, {keys}, {', '.join(PLACE)}, {sums} FROM ({requests})"
        f" WHERE {condition} GROUP BY 1, {keys}"
    )


def _added(cut: Cut) -> str:
    values = ", ".join([*cut.keys("new"), *(f"new.{name}" for name in AMOUNTS)])
    sums = ", ".join(f"{name} = {name} + excluded.{name}" for name in AMOUNTS)
    return f"INSERT INTO charges VALUES ({values}) ON CONFLICT DO UPDATE SET {sums};"


def _taken(cut: Cut) -> str:
    its_row = f"({CUT_KEYS}) = ({', '.join(cut.keys('old'))})"
    less = ", ".join(f"{name} = {name} - old.{name}" for name in AMOUNTS)
    is_empty = " AND ".join(f"{name} = 0" for name in AMOUNTS)
    # An empty row would keep the name of a forgotten session's repository.
    return (
        f"UPDATE charges SET {less} WHERE {its_row};"
        f" DELETE FROM charges WHERE {its_row} AND {is_empty};"
    )


_SHARED_COLUMNS = ", ".join(
    [
        "model TEXT NOT NULL, size INTEGER NOT NULL, is_recorded INTEGER NOT NULL",
        *(f"{name} TEXT NOT NULL" for name in PLACE),
        *(f"{name} INTEGER NOT NULL" for name in AMOUNTS),
    ]
)

# Part of a migration. To change it after a release, first keep this text in a file.
SCHEMA = f"""
CREATE TABLE session_charges (
    at INTEGER NOT NULL,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    {_SHARED_COLUMNS},
    PRIMARY KEY (at, session, {", ".join(KINDS)})
) WITHOUT ROWID;
CREATE INDEX session_charges_by_session ON session_charges (session);
CREATE TABLE charges (
    cut INTEGER NOT NULL, at INTEGER NOT NULL, {_SHARED_COLUMNS}, PRIMARY KEY ({CUT_KEYS})
) WITHOUT ROWID;
CREATE TRIGGER charge_added AFTER INSERT ON session_charges
BEGIN {" ".join(map(_added, Cut))} END;
CREATE TRIGGER charge_deleted AFTER DELETE ON session_charges
BEGIN {" ".join(map(_taken, Cut))} END;
INSERT INTO session_charges {by_quarter("1", _requests(_IS_TOO_LARGE))};
"""
