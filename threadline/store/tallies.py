"""The part of history.db's format that keeps running totals, so that statistics never read events.

Triggers note what each write changes in `tally_changes`. `ingest_worker.rollups` folds that into the session's own
`session_tallies` and into the archive's `tallies`.
"""

from enum import StrEnum

KEYS = ("day", "model", "tool", "action")
TOKENS = ("input", "cache_read", "cache_write", "output")
MEASURES = ("sessions", "subagents", "prompts", "calls", "failures", *TOKENS)
ADD_UP = "ON CONFLICT DO UPDATE SET " + ", ".join(f"{name} = {name} + excluded.{name}" for name in MEASURES)


class Cut(StrEnum):
    """The same totals, divided in several ways. The coarse ones stop growing long before the archive does."""

    REPO = "repo model"
    DAY = "day model"
    REPO_AND_DAY = "day repo model"
    TOOL = "repo tool action"
    TOOL_AND_DAY = "day repo tool action"

    @property
    def columns(self) -> list[str]:
        return self.value.split()


def day_of(milliseconds: str) -> str:
    """SQL for the local date, which is empty for a time that is unknown."""
    return f"coalesce(date(nullif({milliseconds}, 0) / 1000, 'unixepoch', 'localtime'), '')"


def event_share(row: str, sign: int = 1) -> tuple[list[str], str]:
    """SQL for the keys and measures that an event adds, and for whether it adds any."""
    call, prompt = f"({row}.kind = 'tool_call')", f"({row}.origin = 'human' AND NOT {row}.abandoned)"
    keys = [day_of(f"{row}.at"), f"{row}.model", f"{row}.tool", f"{row}.action"]
    measures = ["0", "0", prompt, call, f"({call} AND {row}.failed)", *["0"] * len(TOKENS)]
    return [*keys, *(f"{sign} * {one}" for one in measures)], f"({call} OR {prompt}) AND NOT {row}.inherited"


def usage_share(row: str, sign: int = 1) -> tuple[list[str], str]:
    measures = [*["0"] * (len(MEASURES) - len(TOKENS)), *(f"{sign} * {row}.{name}" for name in TOKENS)]
    is_own = f"NOT coalesce((SELECT inherited FROM events WHERE id = {row}.event), 0)"
    return [day_of(f"{row}.at"), f"{row}.model", "''", "''", *measures], is_own


def _note(row: str, share: tuple[list[str], str]) -> str:
    values, counts = share
    is_tallied = f"(SELECT basis FROM tallied WHERE session = {row}.session) NOTNULL"
    selection = f"SELECT {row}.session, {', '.join(values)} WHERE {counts} AND {is_tallied}"
    return f"INSERT INTO tally_changes {selection} {ADD_UP};"


def _revised(*columns: str) -> str:
    return " OR ".join(f"old.{name} IS NOT new.{name}" for name in columns)


def _table(name: str, first: str, *keys: str) -> str:
    columns = [first, *(f"{key} TEXT NOT NULL" for key in keys), *(f"{one} INTEGER NOT NULL" for one in MEASURES)]
    return f"CREATE TABLE {name} ({', '.join(columns)}, PRIMARY KEY ({', '.join([first.split()[0], *keys])}))"


_SESSION = "session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE"
_RECOUNT = "UPDATE tallied SET basis = NULL WHERE session = old.session AND basis NOTNULL;"
_COUNTED_BY = ("at", "kind", "origin", "model", "tool", "action", "failed", "abandoned")

SCHEMA = f"""
CREATE TABLE tallied (
    session INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    provider TEXT NOT NULL,
    host TEXT NOT NULL,
    repo TEXT NOT NULL,
    basis TEXT                              -- what its tallies assume; NULL when it must be counted anew
);
{_table("tally_changes", _SESSION, *KEYS)} WITHOUT ROWID;
{_table("session_tallies", _SESSION, *KEYS)} WITHOUT ROWID;
{_table("tallies", "cut TEXT NOT NULL", "day", "repo", "provider", "host", *KEYS[1:])} WITHOUT ROWID;

CREATE TRIGGER event_added AFTER INSERT ON events WHEN new.kind = 'tool_call' OR new.origin = 'human'
BEGIN {_note("new", event_share("new"))} END;
CREATE TRIGGER event_revised AFTER UPDATE OF {", ".join(_COUNTED_BY)} ON events WHEN {_revised(*_COUNTED_BY)}
BEGIN {_note("old", event_share("old", -1))} {_note("new", event_share("new"))} END;
CREATE TRIGGER usage_added AFTER INSERT ON usage BEGIN {_note("new", usage_share("new"))} END;
CREATE TRIGGER usage_revised AFTER UPDATE ON usage WHEN {_revised("event", "at", "model", *TOKENS)}
BEGIN {_note("old", usage_share("old", -1))} {_note("new", usage_share("new"))} END;
-- These are rare, and come from work that reads the whole session anyway.
CREATE TRIGGER event_inherited AFTER UPDATE OF inherited ON events WHEN (old.inherited > 0) != (new.inherited > 0)
BEGIN {_RECOUNT} END;
CREATE TRIGGER event_deleted AFTER DELETE ON events BEGIN {_RECOUNT} END;
CREATE TRIGGER usage_deleted AFTER DELETE ON usage BEGIN {_RECOUNT} END;
"""
