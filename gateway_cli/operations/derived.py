"""Removes what was derived from forgotten sessions: handoffs, summaries and a brain's entries.

The archive and these files cannot change in one step. So a forget first leaves a record of its
sessions, and if it is killed, a later command removes what was derived from those that did leave
the archive.
"""

import json
import os
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gateway_cli.brain import kept_brains
from gateway_cli.brain.brain_files import BrainFolder, RepositoryBrain
from gateway_cli.brain.forgotten_entries import clean_brain, look_up
from gateway_cli.services.connection import Connection
from threadline.config.data_dir import write_atomically
from threadline.errors import ThreadlineError, explain
from threadline.text import clean
from threadline.v1.continuity_pb2 import ForgetDerivedRequest, ForgetDerivedResponse
from threadline.v1.ingest_pb2 import Remnant
from threadline.v1.work_pb2 import Place

# Until then, the worker may still carry out the request of a command that was killed.
_PENDING_SECONDS = 3600


def work_of(connection: Connection, repositories: Sequence[Place]) -> dict[str, int]:
    """How much of the person's own work goes with these repositories, by its noun."""
    found = ForgetDerivedResponse()
    if repositories and _has_work(connection):
        found = connection.continuity().ForgetDerived(
            ForgetDerivedRequest(repositories=repositories, dry_run=True)
        )
    brains = kept_brains.of_repositories(connection.data, repositories)
    return {
        "thread": found.thread_count,
        "task": found.task_count,
        "note": found.note_count,
        "brain": len(brains),
    }


def record(connection: Connection, doomed: ForgetDerivedRequest) -> Path:
    """Record a forget as it starts: its ids, and its repositories as folder and remote."""
    connection.data.create()
    connection.data.forgetting.mkdir(mode=0o700, exist_ok=True)
    path = connection.data.forgetting / f"{os.urandom(8).hex()}.json"
    entries = [*doomed.sessions, *([place.repo, place.remote] for place in doomed.repositories)]
    write_atomically(path, json.dumps(entries).encode())
    return path


def discard(path: Path) -> None:
    path.unlink(missing_ok=True)
    with suppress(OSError):
        path.parent.rmdir()


def remove(connection: Connection, doomed: ForgetDerivedRequest) -> list[Remnant]:
    """Remove what was derived, and return the places that may still hold the text."""
    for kept in kept_brains.of_repositories(connection.data, doomed.repositories):
        kept.delete()
    derived = (
        connection.continuity().ForgetDerived(doomed)
        if _has_work(connection)
        else ForgetDerivedResponse()
    )
    brains: list[tuple[BrainFolder, Place]] = [
        (RepositoryBrain(repo), Place(repo=repo)) for repo in derived.brains
    ]
    brains += [(kept, kept.owner) for kept in kept_brains.every(connection.data)]
    remains = []
    for brain, place in brains:
        try:
            note = clean_brain(connection, brain, place)
        except (OSError, ThreadlineError) as fault:
            note = (
                "what the brain took from it, which could not be removed"
                f" ({explain(fault).message})"
            )
        if doomed.sessions and not os.path.isdir(brain.path.parent):  # noqa: PTH112 (it never raises)
            note = "a brain whose repository has moved, until you run `brain init` in its new place"
        if note:
            remains.append(Remnant(kind="brain", where=clean(str(brain.path)), note=clean(note)))
    for handoff in derived.handoff_ids:
        shutil.rmtree(connection.data.handoffs / handoff, ignore_errors=True)
    if derived.handoff_ids:
        remains.append(
            Remnant(kind="handoff", note="the sessions of any agent that was given a handoff of it")
        )
    if doomed.sessions and connection.remote.is_set:
        remains.append(Remnant(kind="handoff", note="any handoffs and brains on other machines"))
    return remains


def finish_interrupted(connection: Connection) -> None:
    for path in connection.data.forgetting.glob("*.json"):
        # The command at hand must not fail for it. The record stays for the next.
        with suppress(Exception):
            entries = json.loads(path.read_bytes())
            named = [entry for entry in entries if isinstance(entry, str)]
            staying = {one.id for page in look_up(connection, named) for one in page.sessions}
            doomed = ForgetDerivedRequest(sessions=[one for one in named if one not in staying])
            if not staying:
                for repo, remote in (entry for entry in entries if isinstance(entry, list)):
                    doomed.repositories.add(repo=repo, remote=remote)
            if doomed.sessions or doomed.repositories:
                remove(connection, doomed)
            if not staying or time.time() - path.stat().st_mtime > _PENDING_SECONDS:
                discard(path)


def _has_work(connection: Connection) -> bool:
    if connection.remote.is_set:
        return bool(connection.remote.continuity)
    return connection.data.work.exists()
