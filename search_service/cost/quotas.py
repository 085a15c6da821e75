"""How much of each subscription's allowance was used, when an agent last heard."""

import sqlite3

from search_service.sessions import session_list
from threadline.redaction import redact
from threadline.system.clock import DAY, now, timestamp
from threadline.v1.cost_pb2 import Quota
from threadline.v1.search_pb2 import SessionFilter

_LATEST_READ = 200


def latest(db: sqlite3.Connection, wanted: SessionFilter) -> list[Quota]:
    """An allowance is the account's, so of the filter only the agents and the machine apply."""
    where = session_list.matching(db, SessionFilter(providers=wanted.providers, host=wanted.host))
    query = (
        "SELECT quotas.*, provider FROM quotas CROSS JOIN sessions ON id = session"
        f" WHERE {where} AND seen_at < ? ORDER BY seen_at DESC LIMIT {_LATEST_READ}"
    )
    moment = now()
    last_heard: dict[str, int] = {}
    reports: dict[tuple[str, str], tuple[int, int]] = {}
    found = []
    # A report from a clock that was far ahead would stay the latest.
    for row in db.execute(query, [*where.values, moment + DAY]):
        report = (row["session"], row["seen_at"])
        if reports.setdefault((row["provider"], row["name"]), report) != report:
            continue
        has_reset = row["resets_at"] is not None and row["resets_at"] <= moment
        is_latest = last_heard.setdefault(row["provider"], row["seen_at"]) == row["seen_at"]
        if has_reset and not is_latest:
            continue
        found.append(
            Quota(
                provider=row["provider"],
                name=redact(row["name"]),
                plan=redact(row["plan"]),
                window_minutes=row["window_minutes"],
                used_percent=row["used_percent"],
                resets_at=timestamp(row["resets_at"]),
                seen_at=timestamp(row["seen_at"]),
                has_reset=has_reset,
            )
        )
    return sorted(found, key=lambda one: (one.provider, one.name, one.window_minutes))
