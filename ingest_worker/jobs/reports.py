"""What a scan tells its caller: the news from one machine since it last asked."""

from collections.abc import Sequence

from ingest_worker.archive import hosts
from ingest_worker.archive.connection import Archive
from threadline.store.lookup import json_list
from threadline.store.problems import standing_problems
from threadline.v1.history_pb2 import Notice
from threadline.v1.ingest_pb2 import ScanResult

BROKER_UNREACHABLE = Notice(
    kind="broker_unreachable",
    message=(
        "The job queue could not be reached, so one worker did everything."
        " Check `remote.broker_url`."
    ),
)
_OF_PROVIDERS = "provider IN (SELECT value FROM json_each(:providers))"
_ITS_SESSIONS = (
    f"visible AND {_OF_PROVIDERS} AND (host = :id OR id IN"
    " (SELECT session FROM session_sources JOIN sources ON sources.id = source WHERE"
    " sources.host = :host))"
)
# GROUP BY would sort every session.
_COUNTS = (
    "count(*) FILTER (WHERE source_missing) AS missing,"
    " count(*) FILTER (WHERE unreported = 'added' AND NOT source_missing) AS added,"
    " count(*) FILTER (WHERE unreported = 'updated' AND NOT source_missing) AS updated,"
    " count(*) FILTER (WHERE unreported IS NULL AND NOT source_missing) AS unchanged"
)


def scan_result(archive: Archive, providers: Sequence[str], host: str = "") -> ScanResult:
    with archive.transaction() as db:
        names = {"providers": json_list(providers), "host": host, "id": hosts.whole_id(db, host)}
        states = db.execute(
            f"SELECT {_COUNTS} FROM sessions WHERE {_ITS_SESSIONS}", names
        ).fetchone()
        problems = standing_problems(db, providers, host)
        db.execute(
            f"UPDATE sessions SET unreported = NULL WHERE unreported NOTNULL AND {_ITS_SESSIONS}",
            names,
        )
        db.execute(
            f"UPDATE problems SET reported = 1 WHERE host = :host AND {_OF_PROVIDERS}", names
        )
    return ScanResult(problems=problems, **states)
