"""The tasks that find secrets and scrub them."""

from sqlite3 import OperationalError

from ingest_worker.archive import scrub, sightings
from ingest_worker.jobs.app import control_task
from ingest_worker.jobs.context import Context
from ingest_worker.jobs.table import Job
from ingest_worker.stopping import Stopping
from threadline.errors import ThreadlineError, explain
from threadline.store import bodies, secrets
from threadline.store.database import snapshot

_EVENTS_AT_ONCE = 200


@control_task
def find_secrets(context: Context, job: Job) -> None:
    run = context.runs[job.run]
    run.stage = "examining"
    while left := sightings.examine_some(context.archive):
        _check_running(context)
        run.total_bytes = max(run.total_bytes, left)
        run.done_bytes = run.total_bytes - left


@control_task
def scrub_secrets(context: Context, job: Job) -> None:
    """Overwrite every scrubbed value, and rewrite the files that may still hold its bytes."""
    context.runs[job.run].stage = "scrubbing"
    again = "Run `threadline secrets scrub` with the same id again."
    try:
        _overwrite(context)
        context.indexing.indexer.purge()
        context.archive.vacuum()
    except (OSError, ValueError, OperationalError) as fault:
        error = explain(fault)
        raise ThreadlineError(error.kind, f"The scrub is not finished. {error}", again) from None
    if not context.archive.shrink_log(patience_ms=30_000):
        message = "A reader kept the database's log, which may hold the value, from being emptied."
        raise ThreadlineError("busy", message, again)


def _overwrite(context: Context) -> None:
    archive, embedder = context.archive, context.indexing.embedder
    with snapshot(archive.path) as db:
        scrubbed = secrets.scrubbed_values(db)
        events = scrub.events_holding(db, scrubbed)
        damaged = bodies.damaged_blocks(db)
        files = [row[0] for row in db.execute("SELECT id FROM files")]
    with archive.transaction() as db:
        scrub.drop_unreadable(db, damaged)
    for start in range(0, len(events), _EVENTS_AT_ONCE):
        _check_running(context)
        some = events[start : start + _EVENTS_AT_ONCE]
        with embedder.renewing(some), archive.transaction() as db:
            scrub.clean_events(db, scrubbed, some)
    for file in files:
        _check_running(context)
        with snapshot(archive.path) as db:
            is_clean = not any(scrub.changed_pieces(db, scrubbed, file))
        if is_clean:
            continue
        # One transaction, since half of a value that lay across a cut would not be found again.
        with archive.transaction() as db:
            for piece in scrub.changed_pieces(db, scrubbed, file):
                scrub.replace_piece(db, file, *piece)
    with archive.transaction() as db:
        scrub.clean_the_rest(db, scrubbed)


def _check_running(context: Context) -> None:
    if context.stopping.is_set():
        raise Stopping
