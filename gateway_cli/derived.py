"""Removes what was derived from forgotten sessions: handoffs, summaries and a brain's entries.

The archive and these files cannot change in one step. So a forget first leaves a record of its sessions, and if it is
killed, a later command removes what was derived from those that did leave the archive.
"""

import json
import os
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gateway_cli.brain_files import BrainFolder
from gateway_cli.connection import Connection
from threadline import markers
from threadline.data_dir import write_atomically
from threadline.errors import ThreadlineError, explain
from threadline.text import clean
from threadline.v1.continuity_pb2 import ForgetDerivedRequest, ForgetDerivedResponse
from threadline.v1.ingest_pb2 import Remnant
from threadline.v1.search_pb2 import ListSessionsRequest
from threadline.v1.work_pb2 import Place

# Until then, the worker may still carry out the request of a command that was killed.
_PENDING_SECONDS = 3600
_PAGE = 500


def work_of(connection: Connection, repositories: Sequence[Place]) -> dict[str, int]:
    """How much of the person's own work goes with these repositories, by its noun."""
    found = ForgetDerivedResponse()
    if repositories and _has_work(connection):
        found = connection.continuity().ForgetDerived(ForgetDerivedRequest(repositories=repositories, dry_run=True))
    return {"thread": found.thread_count, "task": found.task_count, "note": found.note_count}


def record(connection: Connection, doomed: ForgetDerivedRequest) -> Path:
    """A list of ids, and of repositories as pairs of a folder and a remote."""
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
    """Returns the places that may still hold their text."""
    if not ((doomed.sessions or doomed.repositories) and _has_work(connection)):
        return []
    derived = connection.continuity().ForgetDerived(doomed)
    remains = []
    handoffs = set(derived.handoff_ids)
    for repo in derived.brains:
        brain = BrainFolder(repo)
        try:
            if not brain.has_taken_from(doomed.sessions):
                continue
            # First, so that a kill in between leaves the brain to show that there is more to do.
            handoffs |= _remove_handoffs_with_brains(connection.data.handoffs)
            note = brain.forget(connection, Place(repo=repo), doomed.sessions)
        except (OSError, ThreadlineError) as fault:
            note = f"what the brain took from it, which could not be removed ({explain(fault).message})"
        if note:
            remains.append(Remnant(kind="brain", where=clean(str(brain.path)), note=clean(note)))
    for handoff in derived.handoff_ids:
        shutil.rmtree(connection.data.handoffs / handoff, ignore_errors=True)
    if handoffs:
        remains.append(Remnant(kind="handoff", note="the sessions of any agent that was given a handoff of it"))
    if connection.remote.is_set:
        remains.append(Remnant(kind="handoff", note="any handoffs and brains on other machines"))
    return remains


def finish_interrupted(connection: Connection) -> None:
    for path in connection.data.forgetting.glob("*.json"):
        # The command at hand must not fail for it. The record stays for the next.
        with suppress(Exception):
            entries = json.loads(path.read_bytes())
            named = [entry for entry in entries if isinstance(entry, str)]
            staying = _still_archived(connection, named)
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


def _still_archived(connection: Connection, sessions: Sequence[str]) -> set[str]:
    found: set[str] = set()
    for start in range(0, len(sessions), _PAGE):
        request = ListSessionsRequest(ids=sessions[start : start + _PAGE], subagents=True, limit=_PAGE)
        found |= {one.id for one in connection.search(announce=False).ListSessions(request).sessions}
    return found


def _remove_handoffs_with_brains(folder: Path) -> set[str]:
    """The handoff of any other session may quote what a brain took from the forgotten one. It can be written again."""
    removed = set()
    for file in folder.glob(f"*/{markers.HANDOFF_FILE}"):
        if b"Brain, " in file.read_bytes():
            shutil.rmtree(file.parent)
            removed.add(file.parent.name)
    return removed
