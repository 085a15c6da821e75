"""The part of history.db's format that keeps running totals, so that statistics never read events.

Triggers note what each write changes in `tally_changes`. `ingest_worker.archive.totals` folds that
into the session's own `session_tallies` and into the archive's `tallies`. A tally's `at` is the
start of a quarter of an hour or of a day in UTC. Every zone's days are made of whole quarters, so
nothing that is stored depends on a zone.
"""

from enum import Enum

from threadline.system.clock import DAY

QUARTER = 15 * 60_000
KEYS = ("at", "model", "tool", "action")
PLACE = ("provider", "host", "repo", "remote")
TOKENS = ("input", "cache_read", "cache_write", "output")
MEASURES = ("sessions", "subagents", "prompts", "calls", "failures", *TOKENS)
ADD_UP = "ON CONFLICT DO UPDATE SET " + ", ".join(
    f"{name} = {name} + excluded.{name}" for name in MEASURES
)


class Cut(Enum):
    """The same totals, divided in several ways.

    The coarse ones stop growing long before the archive does.
    """

    REPO = (1, 0, "repo remote model")
    TOOL = (2, 0, "repo remote tool action")
    DAY_AND_MODEL = (3, DAY, "model")
    DAY_AND_REPO = (4, DAY, "repo remote model")
    DAY_AND_TOOL = (5, DAY, "repo remote tool action")
    QUARTERS = (6, QUARTER, "")
    QUARTERS_AND_REPO = (7, QUARTER, "repo remote")

    def __init__(self, number: int, period: int, columns: str) -> None:
        self.number, self.period = number, period
        self.columns = ["provider", "host", *columns.split()]

    def start_of(self, at: int) -> int:
        return at - at % self.period if self.period else 0


def quarter_of(milliseconds: str) -> str:
    """SQL for the quarter hour that a time falls in. SQL that is 0 for a time that is unknown."""
    return f"coalesce({milliseconds}, 0) / {QUARTER} * {QUARTER}"


def event_share(row: str, sign: int = 1) -> tuple[list[str], str]:
    """SQL for the keys and measures that an event adds, and for whether it adds any."""
    call = f"({row}.kind = 'tool_call')"
    prompt = f"({row}.origin = 'human' AND NOT {row}.abandoned)"
    keys = [quarter_of(f"{row}.at"), f"{row}.model", f"{row}.tool", f"{row}.action"]
    measures = ["0", "0", prompt, call, f"({call} AND {row}.failed)", *["0"] * len(TOKENS)]
    return [
        *keys,
        *(f"{sign} * {one}" for one in measures),
    ], f"({call} OR {prompt}) AND {row}.counted"


def usage_share(row: str, sign: int = 1) -> tuple[list[str], str]:
    measures = [
        *["0"] * (len(MEASURES) - len(TOKENS)),
        *(f"{sign} * {row}.{name}" for name in TOKENS),
    ]
    counts = f"coalesce((SELECT counted FROM events WHERE id = {row}.event), 1)"
    return [quarter_of(f"{row}.at"), f"{row}.model", "''", "''", *measures], counts


def _note(row: str, share: tuple[list[str], str]) -> str:
    values, counts = share
    is_tallied = f"(SELECT basis FROM tallied WHERE session = {row}.session) NOTNULL"
    selection = f"SELECT {row}.session, {', '.join(values)} WHERE {counts} AND {is_tallied}"
    return f"INSERT INTO tally_changes {selection} {ADD_UP};"


def _revised(*columns: str) -> str:
    return " OR ".join(f"old.{name} IS NOT new.{name}" for name in columns)


def _table(name: str, first: str, *texts: str) -> str:
    columns = [first, "at INTEGER NOT NULL", *(f"{key} TEXT NOT NULL" for key in texts)]
    columns += [f"{one} INTEGER NOT NULL" for one in MEASURES]
    primary_key = ", ".join([first.split()[0], "at", *texts])
    return f"CREATE TABLE {name} ({', '.join(columns)}, PRIMARY KEY ({primary_key})) WITHOUT ROWID"


def _spread(cut: Cut) -> str:
    start = f"at / {cut.period} * {cut.period}" if cut.period else "0"
    keys = ", ".join(
        [start, *(name if name in cut.columns else "''" for name in (*PLACE, *KEYS[1:]))]
    )
    sums = ", ".join(f"sum({name})" for name in MEASURES)
    of_calls = "action != ''" if "tool" in cut.columns else "1"
    return (
        f"INSERT INTO tallies SELECT {cut.number}, {keys}, {sums} FROM session_tallies JOIN"
        " tallied USING (session)"
        f" WHERE {of_calls} GROUP BY 2, {', '.join(cut.columns)};"
    )


SPREAD = "\n".join(_spread(cut) for cut in Cut)
"""Fills an empty `tallies` from the sessions' own."""

_SESSION = "session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE"
_RECOUNT = "UPDATE tallied SET basis = NULL WHERE session = old.session AND basis NOTNULL;"
_COUNTED_BY = ("at", "kind", "origin", "model", "tool", "action", "failed", "abandoned")

# Part of a migration.
# To change it after a release, first keep this text in a file, as `first_tallies.sql` is kept.
SCHEMA = f"""
CREATE TABLE tallied (
    session INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    provider TEXT NOT NULL,
    host TEXT NOT NULL,
    repo TEXT NOT NULL,
    remote TEXT NOT NULL,
    basis TEXT                              -- what its tallies assume; \
NULL when it must be counted anew
);
{_table("tally_changes", _SESSION, *KEYS[1:])};
{_table("session_tallies", _SESSION, *KEYS[1:])};
CREATE INDEX session_tallies_by_time ON session_tallies (at);
{_table("tallies", "cut INTEGER NOT NULL", *PLACE, *KEYS[1:])};

CREATE TRIGGER event_added AFTER INSERT ON events WHEN new.kind = 'tool_call' OR new.origin = \
'human'
BEGIN {_note("new", event_share("new"))} END;
CREATE TRIGGER event_revised AFTER UPDATE OF {", ".join(_COUNTED_BY)} ON events WHEN \
{_revised(*_COUNTED_BY)}
BEGIN {_note("old", event_share("old", -1))} {_note("new", event_share("new"))} END;
CREATE TRIGGER usage_added AFTER INSERT ON usage BEGIN {_note("new", usage_share("new"))} END;
CREATE TRIGGER usage_revised AFTER UPDATE ON usage WHEN {_revised("event", "at", "model", *TOKENS)}
BEGIN {_note("old", usage_share("old", -1))} {_note("new", usage_share("new"))} END;
-- These are rare, and come from work that reads the whole session anyway.
CREATE TRIGGER event_inherited AFTER UPDATE OF inherited, shadowed, \
repeated ON events WHEN {_revised("counted")}
BEGIN {_RECOUNT} END;
CREATE TRIGGER event_deleted AFTER DELETE ON events BEGIN {_RECOUNT} END;
CREATE TRIGGER usage_deleted AFTER DELETE ON usage BEGIN {_RECOUNT} END;
"""
