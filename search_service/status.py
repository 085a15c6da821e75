"""What the archive holds, and what an answer from it may lack."""

import sqlite3
from collections.abc import Mapping, Sequence

from threadline import locations
from threadline.clock import timestamp
from threadline.model import ProblemKind
from threadline.store.problems import standing_problems
from threadline.text import count
from threadline.v1 import search_pb2 as pb
from threadline.v1.history_pb2 import HostStatus, Notice


def archive_notices(db: sqlite3.Connection, session: int | None = None) -> list[Notice]:
    """With a session, only its own files' problems count."""
    notices = []
    if db.execute("SELECT 1 FROM requests WHERE kind IN ('scan', 'import', 'reparse')").fetchone():
        message = "A scan has not finished, so this may be incomplete. `threadline scan` waits for it."
        notices.append(Notice(kind="scan_running", message=message))
    elif not db.execute("SELECT 1 FROM roots WHERE scanned_at UNION SELECT 1 FROM imported_files").fetchone():
        notices.append(Notice(kind="not_scanned", message="Nothing has been scanned yet. Run `threadline scan`."))
    awaited = db.execute(
        "SELECT count(*) FROM sources INDEXED BY sources_awaited WHERE host != '' AND stamp IS NULL AND NOT missing"
        " AND NOT read AND ? IS NULL AND id NOT IN (SELECT source FROM problems WHERE source NOTNULL)",
        (session,),
    ).fetchone()[0]
    if awaited:
        message = f"Other machines have listed {count(awaited, 'session')} that they have not sent yet."
        notices.append(Notice(kind="host_behind", message=message))
    for kind, notice, fault in (
        (ProblemKind.FAILED, "source_failed", "could not be read"),
        (ProblemKind.SKIPPED, "records_skipped", "had records that could not be read"),
    ):
        files = db.execute(
            "SELECT count(DISTINCT path) FROM problems WHERE kind = ?1"
            " AND (?2 IS NULL OR source IN (SELECT source FROM session_sources WHERE session = ?2))",
            (kind, session),
        ).fetchone()[0]
        if files:
            notices.append(Notice(kind=notice, message=f"{count(files, 'file')} {fault}; see `threadline sources`."))
    return notices


def provider_statuses(db: sqlite3.Connection, wanted: Sequence[str]) -> list[pb.ProviderStatus]:
    query = " UNION ".join(f"SELECT provider FROM {table}" for table in ("roots", "sources", "problems"))
    known = list(dict.fromkeys([*locations.BUILT_IN, *(row[0] for row in db.execute(query))]))
    locations.check_providers(wanted, known)
    return [_status(db, name) for name in wanted or known]


def host_statuses(db: sqlite3.Connection) -> list[HostStatus]:
    sessions = dict(db.execute("SELECT host, count(*) FROM sessions WHERE visible GROUP BY 1"))
    return [
        HostStatus(id=host, name=name, session_count=sessions.get(host, 0), seen_at=timestamp(seen_at))
        for host, name, seen_at in db.execute("SELECT * FROM hosts ORDER BY name, id")
    ]


def unarchived(db: sqlite3.Connection, provider: str, files: Mapping[str, int]) -> list[str]:
    query = (
        "SELECT files.path, size FROM files JOIN sources ON sources.id = source WHERE provider = ? ORDER BY files.id"
    )
    kept = dict(db.execute(query, (provider,)))
    query = "SELECT path FROM sources WHERE provider = ? AND excluded_cwd NOTNULL"
    excluded = {row[0] for row in db.execute(query, (provider,))}
    # An agent may put only the start of an id in a file's name.
    forgotten = {row[0][:8] for row in db.execute("SELECT native_id FROM forgotten WHERE provider = ?", (provider,))}
    return sorted(
        path
        for path, size in files.items()
        if kept.get(path, 0) < size and path not in excluded and not any(start in path for start in forgotten)
    )


def _status(db: sqlite3.Connection, provider: str) -> pb.ProviderStatus:
    def rows(query: str) -> list[sqlite3.Row]:
        return db.execute(query, (provider,)).fetchall()

    sessions, events, missing = rows(
        "SELECT count(*), total(event_count), total(source_missing) FROM sessions WHERE visible AND provider = ?"
    )[0]
    roots = rows(
        "SELECT * FROM roots LEFT JOIN hosts ON id = host WHERE provider = ? ORDER BY present DESC, host, path"
    )
    unknown = rows(
        "SELECT type, sum(count) FROM unknown_records JOIN sources ON id = source WHERE provider = ? GROUP BY 1"
    )
    return pb.ProviderStatus(
        provider=provider,
        roots=[pb.Root(path=root["path"], exists=bool(root["present"]), host_name=root["name"]) for root in roots],
        session_count=sessions,
        event_count=int(events),
        missing=int(missing),
        excluded=rows("SELECT count(excluded_cwd) FROM sources WHERE provider = ? AND NOT missing")[0][0],
        forgotten=rows("SELECT count(*) FROM forgotten WHERE provider = ?")[0][0],
        scanned_at=timestamp(max((root["scanned_at"] or 0 for root in roots), default=0)),
        problems=standing_problems(db, [provider]),
        unknown_records={row[0]: row[1] for row in unknown},
    )
