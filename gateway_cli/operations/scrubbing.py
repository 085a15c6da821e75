"""Scrubs a secret from the archive and from the files around it.

These cannot change in one step. So a scrub first leaves a file named for the secret's id, and if it
is killed, the next command does it again.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from gateway_cli.backups import known_backups
from gateway_cli.brain.brain_files import RepositoryBrain
from gateway_cli.operations import derived
from gateway_cli.replies.plain_json import Json, plain
from gateway_cli.services.connection import Connection, connect
from threadline.config.data_dir import DataDir, write_atomically
from threadline.errors import ThreadlineError, explain
from threadline.redaction.scrubbed import Scrubbed
from threadline.text import clean
from threadline.v1.history_pb2 import Notice
from threadline.v1.secrets_pb2 import Holder, ScrubRequest, ScrubResponse, ScrubWorkRequest

_ELSEWHERE = "any exports, ports and other copies that you made"
_BLOCK = 1 << 20


class Scrub(NamedTuple):
    response: ScrubResponse
    dry_run: bool
    notices: Sequence[Notice] = ()

    def as_json(self) -> Json:
        shown = plain(self.response)
        del shown["record"]
        return {**shown, "dry_run": self.dry_run, "notices": []}


def plan_scrub(connection: Connection, secret: str) -> Scrub:
    """Find what would be scrubbed, and what would still hold the value."""
    connection.require_local("A secret is scrubbed")
    response = connection.ingest().Scrub(ScrubRequest(secret=secret, dry_run=True))
    response.remains.extend(_other_holders(connection.data, Scrubbed.decode(response.record)))
    return Scrub(response, dry_run=True)


def scrub(connection: Connection, secret: str) -> Scrub:
    """Scrub the secret with this whole id, which `plan_scrub` gives."""
    connection.require_local("A secret is scrubbed")
    data = connection.data
    data.create()
    with _lock(data):
        data.forgetting.mkdir(mode=0o700, exist_ok=True)
        pending = data.forgetting / f"{secret.encode().hex()}.scrub"
        write_atomically(pending, secret.encode())
        response = _carry_out(connection, pending)
    response.remains.extend(_other_holders(data, Scrubbed.decode(response.record)))
    return Scrub(response, dry_run=False)


def finish_interrupted(connection: Connection) -> None:
    for pending in connection.data.forgetting.glob("*.scrub"):
        # The command at hand must neither fail for it, nor wait for a scrub that is still running.
        with (
            suppress(Exception),
            _lock(connection.data).acquire(timeout=0),
            connect(connection.caller) as own,
        ):
            _carry_out(own, pending)


def _lock(data: DataDir) -> FileLock:
    return FileLock(data.run / "scrub.lock")


def _carry_out(connection: Connection, pending: Path) -> ScrubResponse:
    data = connection.data
    try:
        response: ScrubResponse = connection.ingest().Scrub(
            ScrubRequest(secret=pending.read_text())
        )
    except ThreadlineError as error:
        if error.kind in ("usage", "not_found", "ambiguous"):
            derived.discard(pending)
        raise
    scrubbed = Scrubbed.decode(response.record)
    folders = [data.handoffs, data.brains]
    if data.work.exists():
        work = connection.continuity().ScrubWork(ScrubWorkRequest(record=response.record))
        for repo in work.brains:
            brain = RepositoryBrain(repo).path
            # A link that came with a repository could lead anywhere.
            if brain.resolve().is_relative_to(Path(repo).resolve()):
                folders.append(brain)
    for folder in folders:
        for file in _files_in(folder):
            try:
                _clean_file(scrubbed, file)
            except OSError as fault:
                note = f"a file that could not be cleaned ({explain(fault).message})"
                response.remains.add(kind="file", where=clean(str(file)), note=clean(note))
    derived.discard(pending)
    return response


def _clean_file(scrubbed: Scrubbed, file: Path) -> None:
    content = file.read_bytes()
    cleaned = scrubbed.clean(content)
    if cleaned != content:
        write_atomically(file, cleaned)


def _other_holders(data: DataDir, scrubbed: Scrubbed) -> Iterator[Holder]:
    for backup, note in known_backups.holding(data, scrubbed):
        yield Holder(kind="backup", where=clean(str(backup)), note=note)
    kept = {data.agent_settings: "a copy of an agent's settings", data.drops: "a dropped file"}
    for folder, note in kept.items():
        for file in _files_in(folder):
            with suppress(OSError), file.open("rb") as opened:
                if scrubbed.is_in_blocks(iter(partial(opened.read, _BLOCK), b"")):
                    yield Holder(kind="file", where=clean(str(file)), note=note)
    yield Holder(kind="elsewhere", note=_ELSEWHERE)


def _files_in(folder: Path) -> Iterator[Path]:
    for parent, _, names in os.walk(folder):
        for name in sorted(names):
            file = Path(parent, name)
            if file.is_file() and not file.is_symlink():
                yield file
