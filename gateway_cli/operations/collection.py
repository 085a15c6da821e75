"""Brings history into the archive: scans, watches and imports."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from gateway_cli import install
from gateway_cli.operations.filters import provider_names
from gateway_cli.services.connection import Connection
from gateway_cli.services.slots import Slot
from threadline import locations
from threadline.config import delivery_status, settings
from threadline.config.data_dir import DataDir
from threadline.errors import usage
from threadline.v1.history_pb2 import Notice
from threadline.v1.ingest_pb2 import (
    ImportRequest,
    ImportResult,
    ScanRequest,
    ScanResult,
    WatchRequest,
    WatchResponse,
)


def scan_history(
    connection: Connection, providers: Sequence[str] | None = None, background: bool = False
) -> tuple[ScanResult, bool]:
    """Archive what is new. Also returns whether the scan goes on in the background."""
    if background and connection.caller.no_daemon:
        raise usage(
            "--background needs the worker that --no-daemon turns off.", "Leave out one of them."
        )
    # Where no service can run, nothing would go on after this command.
    background = background and connection.has_worker()
    request = ScanRequest(
        environment=locations.client_environment(),
        providers=provider_names(providers),
        background=background,
    )
    result = connection.caller.follow(connection.ingest().Scan(request))
    if result.added and not (result.updated or result.unchanged or result.missing):
        result.notices.extend(archiving_notices(connection.data))
    return result, background


def watch_history(connection: Connection) -> Iterator[WatchResponse]:
    """Keep the archive current, and yield what changes. The first update is empty."""
    return connection.ingest().Watch(WatchRequest(environment=locations.client_environment()))


def import_history(
    connection: Connection,
    path: Path,
    provider: str | None = None,
    remember: bool = False,
    unremember: bool = False,
) -> ImportResult:
    request = ImportRequest(
        path=str(path.expanduser().resolve()),
        provider=(provider or "").lower(),
        remember=remember,
        unremember=unremember,
    )
    result: ImportResult = connection.caller.follow(connection.ingest().Import(request))
    return result


def archiving_notices(data: DataDir) -> list[Notice]:
    """Say so if history is archived only while commands run, or waits to be sent."""
    if unsent := delivery_status.notices(data, settings.load(data.settings).remote):
        return unsent
    if is_kept_archived(data):
        return []
    message = (
        "History is archived only while you use threadline, and some agents delete theirs"
        " after 30 days. `threadline setup` keeps it archived."
    )
    return [Notice(kind="not_continuous", message=message)]


def is_kept_archived(data: DataDir) -> bool:
    """Whether hooks or a lasting worker archive this machine's history, if it sends any."""
    from gateway_cli.services.login import login_service

    far = settings.load(data.settings).remote
    if far.is_set and not far.ingest:
        return True
    worker = Slot(data, "ingest")
    record = worker.record()
    if record and record.address and not record.on_demand and worker.is_taken():
        return True
    return login_service.is_installed(data) or install.any_hooks(data)
