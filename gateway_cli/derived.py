"""Removes what was derived from forgotten sessions: handoffs, summaries and episodes.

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
from threadline.data_dir import write_atomically
from threadline.v1.continuity_pb2 import ForgetDerivedRequest
from threadline.v1.ingest_pb2 import Remnant
from threadline.v1.search_pb2 import ListSessionsRequest

# Until then, the worker may still carry out the request of a command that was killed.
_PENDING_SECONDS = 3600
_PAGE = 500


def record(connection: Connection, sessions: Sequence[str]) -> Path:
    connection.data.forgetting.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = connection.data.forgetting / f"{os.urandom(8).hex()}.json"
    write_atomically(path, json.dumps(list(sessions)).encode())
    return path


def discard(path: Path) -> None:
    path.unlink(missing_ok=True)
    with suppress(OSError):
        path.parent.rmdir()


def remove(connection: Connection, sessions: Sequence[str]) -> list[Remnant]:
    """Returns the places that may still hold their text."""
    has_work = connection.remote.continuity if connection.remote.is_set else connection.data.work.exists()
    if not (sessions and has_work):
        return []
    derived, remains = connection.continuity().ForgetDerived(ForgetDerivedRequest(sessions=sessions)), []
    for handoff in derived.handoff_ids:
        shutil.rmtree(connection.data.handoffs / handoff, ignore_errors=True)
    if derived.handoff_ids:
        remains.append(Remnant(kind="handoff", note="the sessions of any agent that was given a handoff of it"))
    for folder in map(BrainFolder, derived.brains):
        if folder.remove_episodes(sessions):
            note = "what the brain took from it, until `brain reset`"
            remains.append(Remnant(kind="brain", where=str(folder.path), note=note))
    return remains


def finish_interrupted(connection: Connection) -> None:
    for path in connection.data.forgetting.glob("*.json"):
        # The command at hand must not fail for it. The record stays for the next.
        with suppress(Exception):
            named, staying = json.loads(path.read_bytes()), set[str]()
            for start in range(0, len(named), _PAGE):
                request = ListSessionsRequest(ids=named[start : start + _PAGE], subagents=True, limit=_PAGE)
                staying |= {one.id for one in connection.search(announce=False).ListSessions(request).sessions}
            if gone := [one for one in named if one not in staying]:
                remove(connection, gone)
            if not staying or time.time() - path.stat().st_mtime > _PENDING_SECONDS:
                discard(path)
