"""The archive's totals, from the tables that the worker keeps. No session or event is read."""

import sqlite3
from datetime import datetime, time

from search_service import sessions
from search_service.anatomy.nodes import SUMS, totals
from threadline import cursors
from threadline.errors import usage
from threadline.redaction import redact
from threadline.store.lookup import EACH, json_list
from threadline.store.tallies import TOKENS, Cut
from threadline.text import count
from threadline.v1 import anatomy_pb2 as pb
from threadline.v1.history_pb2 import Notice
from threadline.v1.search_pb2 import SessionFilter, StatsRequest

_ALL_TOKENS = " + ".join(f"sum({name})" for name in TOKENS)


class Selection:
    """The tallies that a filter admits."""

    def __init__(self, db: sqlite3.Connection, wanted: SessionFilter) -> None:
        self._db = db
        self._conditions: dict[str, str] = {}
        self.notices: list[Notice] = []
        self.span = [0, 2**62]
        """The filter's times, widened to whole days."""
        if wanted.providers:
            sessions.matching(db, SessionFilter(providers=wanted.providers))  # It refuses an unknown name.
            self._conditions[f"provider IN {EACH}"] = json_list(wanted.providers)
        if wanted.host:
            self._conditions[f"host IN {EACH}"] = json_list(sessions.hosts_named(db, wanted.host))
        repos = sessions.repositories(db, wanted.repo) if wanted.HasField("repo") else None
        # A confined caller's view hides sessions, and tallies are not behind it.
        if db.execute("SELECT 1 FROM sqlite_temp_master WHERE name = 'sessions'").fetchone():
            seen = [row[0] for row in db.execute("SELECT DISTINCT repo FROM sessions")]
            repos = [repo for repo in seen if repos is None or repo in repos]
        self.by_repo, self.by_day = repos is not None, wanted.HasField("since") or wanted.HasField("until")
        if repos is not None:
            self._conditions[f"repo IN {EACH}"] = json_list(repos)
        if self.by_day:
            self._choose_days(wanted)

    def rows(self, cut: Cut, columns: str, rest: str = "") -> list[sqlite3.Row]:
        where = " AND ".join(["cut = ?", *self._conditions])
        query = f"SELECT {columns} FROM tallies WHERE {where} {rest}"
        return self._db.execute(query, (cut.value, *self._conditions.values())).fetchall()

    def cut_with(self, column: str) -> Cut:
        """The smallest cut that has this column and those of the filter."""
        by_day, by_repo = self.by_day or column == "day", self.by_repo or column == "repo"
        return Cut.REPO if not by_day else Cut.REPO_AND_DAY if by_repo else Cut.DAY

    def shares(self, column: str, noun: str, limit: int) -> list[pb.Share]:
        order = "day DESC" if column == "day" else f"{_ALL_TOKENS} DESC, sum(calls) DESC, name"
        # Sessions and prompts belong to no one model.
        having = f"HAVING {_ALL_TOKENS} + sum(calls)" if column == "model" else ""
        rest = f"GROUP BY {column} {having} ORDER BY {order} LIMIT {limit + 1}"
        rows = self.rows(self.cut_with(column), f"{column} AS name, {SUMS}", rest)
        if len(rows) > limit:
            message = f"Only {count(limit, noun)} shown; the totals cover all. Raise --limit, or narrow the filters."
            self.notices.append(Notice(kind="truncated", message=message))
        return [pb.Share(name=redact(row["name"]), totals=totals(row)) for row in rows[:limit]]

    def _choose_days(self, wanted: SessionFilter) -> None:
        widened = []
        for end, (name, side, edge) in enumerate((("since", ">=", time.min), ("until", "<=", time.max))):
            if not wanted.HasField(name):  # type: ignore[arg-type]
                continue
            asked = getattr(wanted, name).ToMilliseconds()
            try:
                day = datetime.fromtimestamp((asked - end) / 1000).date()
                self.span[end] = round(datetime.combine(day, edge).timestamp() * 1000)
            except (ValueError, OverflowError, OSError):
                raise usage(f"--{name} is out of range.", "Give a date such as 2026-03-01.") from None
            self._conditions[f"day {side} ?"] = day.isoformat()
            widened += [day.isoformat()] * (self.span[end] != asked)
        if widened:
            message = f"Totals are kept by day, so all of {' and '.join(dict.fromkeys(widened))} is counted."
            self.notices.append(Notice(kind="whole_days", message=message))


def stats(db: sqlite3.Connection, request: StatsRequest) -> pb.StatsResponse:
    chosen, limit = Selection(db, request.filter), cursors.page_size(request.limit, default=30, largest=2000)
    response = pb.StatsResponse(
        totals=totals(chosen.rows(chosen.cut_with("provider"), SUMS)[0]),
        agents=chosen.shares("provider", "agent", limit),
        repos=chosen.shares("repo", "repo", limit),
        models=chosen.shares("model", "model", limit),
        days=chosen.shares("day", "day", limit),
        notices=chosen.notices,
    )
    for model in response.models:
        for name in ("session_count", "subagent_count", "prompt_count"):
            model.totals.ClearField(name)
    if silent := [agent.name for agent in response.agents if not agent.totals.tokens.ByteSize()]:
        response.notices.add(kind="no_tokens", message=f"No tokens were recorded for {', '.join(silent)}.")
    return response
