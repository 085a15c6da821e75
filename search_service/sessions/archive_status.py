"""What the archive holds, and what an answer from it may lack."""

import re
import sqlite3
from collections import Counter
from collections.abc import Mapping, Sequence

from threadline import agents, locations
from threadline.model import ProblemKind, Relation
from threadline.redaction import MASK, find_secrets, redact
from threadline.store.lookup import json_list
from threadline.store.problems import standing_problems
from threadline.system.clock import timestamp
from threadline.text import count
from threadline.v1 import search_pb2 as pb
from threadline.v1.history_pb2 import HostStatus, Notice, Problem

_OF_VISIBLE_SESSIONS = (
    "SELECT source FROM session_sources WHERE session IN (SELECT id FROM sessions WHERE visible)"
)


def archive_notices(
    db: sqlite3.Connection, session: int | None = None, providers: Sequence[str] = ()
) -> list[Notice]:
    """What an answer from the archive may lack.

    With a session or providers, only their own files' problems count.
    """
    notices = []
    if db.execute("SELECT 1 FROM requests WHERE kind IN ('scan', 'import', 'reparse')").fetchone():
        message = (
            "A scan has not finished, so this may be incomplete. `threadline scan` waits for it."
        )
        notices.append(Notice(kind="scan_running", message=message))
    elif not db.execute(
        "SELECT 1 FROM roots WHERE scanned_at UNION SELECT 1 FROM imported_files"
    ).fetchone():
        notices.append(
            Notice(
                kind="not_scanned", message="Nothing has been scanned yet. Run `threadline scan`."
            )
        )
    awaited = db.execute(
        "SELECT count(*) FROM sources INDEXED BY sources_awaited WHERE host != '' AND stamp IS"
        " NULL AND NOT missing"
        " AND NOT read AND ? IS NULL AND id NOT IN (SELECT source FROM problems WHERE"
        " source NOTNULL)",
        (session,),
    ).fetchone()[0]
    if awaited:
        message = (
            f"Other machines have listed {count(awaited, 'session')} that they have not sent yet."
        )
        notices.append(Notice(kind="host_behind", message=message))
    notices += _failed_files(db, session, providers)
    if session is not None:
        notices += skipped_records(db, "id = ?", [session])
    return notices


def skipped_records(
    db: sqlite3.Connection, sessions: str, values: Sequence[object]
) -> list[Notice]:
    """Notices of the records that could not be read.

    They bear on what is shown of their own session, and on a search that finds nothing. `sessions`
    is SQL.
    """
    files = db.execute(
        "SELECT count(DISTINCT path) FROM problems JOIN session_sources USING (source)"
        " WHERE kind = ?"
        f" AND session IN (SELECT id FROM sessions WHERE {sessions})",
        (ProblemKind.SKIPPED, *values),
    ).fetchone()[0]
    message = (
        f"{count(files, 'file')} had records that could not be read; see `threadline sources`."
    )
    return [Notice(kind="records_skipped", message=message)] if files else []


def _failed_files(
    db: sqlite3.Connection, session: int | None, providers: Sequence[str]
) -> list[Notice]:
    files = db.execute(
        "SELECT count(DISTINCT path) FROM problems WHERE kind = ?1"
        " AND (?2 IS NULL OR source IN (SELECT source FROM session_sources WHERE session = ?2))"
        " AND (?3 = '[]' OR provider IN (SELECT value FROM json_each(?3)))",
        (ProblemKind.FAILED, session, json_list(providers)),
    ).fetchone()[0]
    message = f"{count(files, 'file')} could not be read; see `threadline sources`."
    return [Notice(kind="source_failed", message=message)] if files else []


def provider_statuses(
    db: sqlite3.Connection, wanted: Sequence[str], confined: bool
) -> list[pb.ProviderStatus]:
    query = " UNION ".join(
        f"SELECT provider FROM {table}" for table in ("roots", "sources", "problems")
    )
    known = list(dict.fromkeys([*agents.names(), *(row[0] for row in db.execute(query))]))
    locations.check_providers(wanted, known)
    return [_status(db, name, confined) for name in wanted or known]


def host_statuses(db: sqlite3.Connection, confined: bool) -> list[HostStatus]:
    sessions = dict(db.execute("SELECT host, count(*) FROM sessions WHERE visible GROUP BY 1"))
    return [
        HostStatus(
            id=host,
            name=redact(name),
            session_count=sessions.get(host, 0),
            seen_at=timestamp(seen_at),
        )
        for host, name, seen_at in db.execute("SELECT * FROM hosts ORDER BY name, id")
        if host in sessions or not confined
    ]


def unarchived(db: sqlite3.Connection, provider: str, files: Mapping[str, int]) -> list[str]:
    query = (
        "SELECT files.path, size FROM files JOIN sources ON sources.id = source WHERE provider = ?"
        " ORDER BY files.id"
    )
    kept = dict(db.execute(query, (provider,)))
    query = "SELECT path FROM sources WHERE provider = ? AND excluded_cwd NOTNULL"
    excluded = {row[0] for row in db.execute(query, (provider,))}
    # An agent may put only the start of an id in a file's name.
    forgotten = {
        row[0][:8]
        for row in db.execute("SELECT native_id FROM forgotten WHERE provider = ?", (provider,))
    }
    return sorted(
        path
        for path, size in files.items()
        if kept.get(path, 0) < size
        and path not in excluded
        and not any(start in path for start in forgotten)
    )


def _status(db: sqlite3.Connection, provider: str, confined: bool) -> pb.ProviderStatus:
    """What the archive holds of each agent.

    A confined caller learns only of the sources that its sessions came from: any other may name a
    project.
    """

    def rows(query: str) -> list[sqlite3.Row]:
        return db.execute(query, (provider,)).fetchall()

    sessions, subagents, events, missing = rows(
        f"SELECT count(*), total(relation = '{Relation.SUBAGENT}'), total(event_count),"
        " total(source_missing) FROM sessions WHERE visible AND provider = ?"
    )[0]
    roots = rows(
        "SELECT * FROM roots LEFT JOIN hosts ON id = host WHERE provider = ? ORDER BY present"
        " DESC, host, path"
    )
    status = pb.ProviderStatus(
        provider=provider,
        session_count=sessions,
        subagent_count=int(subagents),
        event_count=int(events),
        missing=int(missing),
        forgotten=rows("SELECT count(*) FROM forgotten WHERE provider = ?")[0][0],
        scanned_at=timestamp(max((root["scanned_at"] or 0 for root in roots), default=0)),
    )
    its_sources = "provider = ?"
    if confined:
        its_sources += f" AND sources.id IN ({_OF_VISIBLE_SESSIONS})"
        used = {
            tuple(row)
            for row in rows(f"SELECT DISTINCT host, root FROM sources WHERE {its_sources}")
        }
        roots = [root for root in roots if (root["host"], root["path"]) in used]
    else:
        status.excluded = rows(
            "SELECT count(excluded_cwd) FROM sources WHERE provider = ? AND NOT missing"
        )[0][0]
        status.problems.extend(standing_problems(db, [provider]))
    for root in roots:
        status.roots.add(
            path=redact(root["path"]),
            exists=bool(root["present"]),
            host_name=redact(root["name"] or ""),
        )
    _mask_problems(db, status.problems)
    unknown: Counter[str] = Counter()
    for name, number in rows(
        "SELECT type, sum(count) FROM unknown_records JOIN sources ON id = source WHERE"
        f" {its_sources} GROUP BY 1"
    ):
        unknown[redact(name)] += number
    status.unknown_records.update(unknown)
    return status


def _mask_problems(db: sqlite3.Connection, problems: Sequence[Problem]) -> None:
    """Masks the paths in problems.

    An agent names its files after the project's folder with other punctuation, which hides a
    secret's form.
    """
    if not problems:
        return
    folders = "\n".join(row[0] for row in db.execute("SELECT DISTINCT cwd FROM sessions"))
    secrets = {folders[start:end] for start, end in find_secrets(folders)}
    patterns = [re.sub(r"[^A-Za-z0-9]", ".", secret) for secret in secrets]
    for problem in problems:
        for pattern in patterns:
            problem.path = re.sub(pattern, MASK, problem.path)
        problem.path, problem.reason, problem.host_name = map(
            redact, (problem.path, problem.reason, problem.host_name)
        )
