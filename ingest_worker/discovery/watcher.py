"""Notices changes in the agents' files while the worker runs."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import watchfiles
from msgspec.structs import replace

from ingest_worker import providers
from ingest_worker.discovery.catalog import Wanted
from ingest_worker.discovery.known_files import (
    NEWEST_AT_A_HANDOFF,
    NEWEST_AT_A_TICK,
    KnownFiles,
    Stamps,
    stamp_of,
)
from ingest_worker.provider_kit.sources import restat
from threadline.config.data_dir import DataDir
from threadline.locations import IMPORTS

log = logging.getLogger(__name__)

_TICK_SECONDS = 1.0
_SETTLE_MS = 100  # The watcher also wakes this often while nothing happens.
# Some file systems send no events at all, and a kernel's queue of them can overflow.
_RESCAN_SECONDS = 300
_EVENTLESS_RESCAN_SECONDS = 60
_UNWATCHED_RESCAN_SECONDS = 10


class Scan(Protocol):
    finished: threading.Event


class Scanner(Protocol):
    """The archive's own worker, or one that sends to a remote archive."""

    data: DataDir
    stopping: threading.Event
    on_listing: Callable[[str, list[Wanted]], None]

    @property
    def busy(self) -> bool: ...
    def roots(self) -> list[tuple[str, Path]]: ...
    def rescan(self, names: Sequence[str] = ()) -> Scan: ...
    def read(self, sources: list[Wanted]) -> None: ...


class Watcher:
    """Watches the agents' folders.

    A known file that changed is read at once. Anything else has its provider's roots listed again.
    """

    def __init__(self, worker: Scanner) -> None:
        self._worker = worker
        self._known: dict[str, KnownFiles] = {}
        self._places: set[tuple[Path, str]] = set()
        self._absent: set[tuple[Path, str]] = set()
        self._listed = threading.Event()
        self._stamps: dict[Path, int | None] = {}
        self._watching: dict[Path, int] | None = None
        self._lacks_events = False
        self._to_list: set[str] = set()
        self._listing: Scan
        self._last_full_listing = time.monotonic()
        self._thread = threading.Thread(target=self._watch, name="watcher", daemon=True)
        worker.on_listing = self._learn

    def start(self, opening_scan: Scan) -> None:
        # A listing before that scan has ended would queue each of its reads again.
        self._listing = opening_scan
        self._thread.start()

    def join(self) -> None:
        self._thread.join()

    @property
    def is_current(self) -> bool:
        """Whether every change has been read. The newest files are looked at to be sure."""
        return (
            not self._lacks_events
            and self._watching == _inodes(self._places)
            and not any(known.changed(NEWEST_AT_A_HANDOFF) for known in list(self._known.values()))
            and not (self._listed.is_set() or self._to_list or self._worker.busy)
            and all(stamp_of(str(place)) == stamp for place, stamp in self._stamps.items())
            and not any(os.path.exists(root) for root, _ in self._absent)  # noqa: PTH110
        )

    def _learn(self, provider: str, found: list[Wanted]) -> None:
        self._known[provider] = KnownFiles(found, self._known.get(provider))
        self._listed.set()

    def _watch(self) -> None:
        while not self._worker.stopping.is_set():
            try:
                folders, next_try = self._folders(), time.monotonic() + _RESCAN_SECONDS
                for number, paths in enumerate(self._changes(folders)):
                    if number == 0:
                        # What was written before the watch began sent no event.
                        self._to_list.update(
                            name for place, name in self._places if place in folders
                        )
                    self._react(paths)
                    self._watching = folders
                    if self._folders() != folders:
                        break
                    if self._lacks_events and time.monotonic() > next_try:
                        break
            except Exception:
                self._watching = None
                log.exception(
                    "Watching failed; scanning every %d seconds instead", _UNWATCHED_RESCAN_SECONDS
                )
                if not self._worker.stopping.wait(_UNWATCHED_RESCAN_SECONDS):
                    self._worker.rescan()

    def _folders(self) -> dict[Path, int]:
        """The folders to watch, each with its inode: a watch does not follow a folder that is made
        anew.
        """
        if self._listed.is_set():
            self._listed.clear()
            roots = self._worker.roots()
            self._absent = {(root, name) for name, root in roots if not os.path.exists(root)}  # noqa: PTH110
            present = [(name, root) for name, root in roots if (root, name) not in self._absent]
            self._places = {
                (place, name) for name, root in present for place in _watched(name, root)
            }
        return _inodes(self._places)

    def _changes(self, folders: dict[Path, int]) -> Iterator[set[str]]:
        """The changed paths, or none, at least once a tick."""
        if not folders:
            self._lacks_events = False
            while not self._worker.stopping.wait(_TICK_SECONDS / 4):
                yield set()
            return
        try:
            for paths in self._events(folders, is_partial=False):
                self._lacks_events = False
                yield paths
        except OSError as error:
            # A folder is unreadable, or Linux has no watches left.
            if not self._lacks_events:
                log.warning("Some changes send no event, so scans are more frequent: %s", error)
            self._lacks_events = True
            with suppress(OSError):
                if isinstance(error, PermissionError | FileNotFoundError):
                    yield from self._events(folders, is_partial=True)
            # Watches that are scarce are left to the person's other programs.
            while not self._worker.stopping.wait(_TICK_SECONDS):
                yield set()

    def _events(self, folders: dict[Path, int], is_partial: bool) -> Iterator[set[str]]:
        for changes in watchfiles.watch(
            *folders,
            watch_filter=None,
            debounce=5 * _SETTLE_MS,
            step=_SETTLE_MS,
            stop_event=self._worker.stopping,
            rust_timeout=int(_TICK_SECONDS * 1000),
            yield_on_timeout=True,
            raise_interrupt=False,
            # Despite its name, this hides every failure to watch a folder.
            ignore_permission_denied=is_partial,
            # Under WSL it would otherwise poll every file, and miss a second write within a second.
            force_polling=False,
        ):
            yield {path for _, path in changes}

    def _react(self, paths: set[str]) -> None:
        known = dict(self._known)
        changes = {name: files.changed(NEWEST_AT_A_TICK) for name, files in known.items()}
        for path in paths:
            names = {name for place, name in self._places if Path(path).is_relative_to(place)}
            stamp = stamp_of(path)
            for name in names or providers.names():
                changes.setdefault(name, {})[path] = stamp
        self._read(changes, known)
        for name, files in known.items():
            files.note(changes[name])
        self._poll_single_files()
        pause = _EVENTLESS_RESCAN_SECONDS if self._lacks_events else _RESCAN_SECONDS
        if time.monotonic() - self._last_full_listing > pause:
            self._last_full_listing = time.monotonic()
            self._to_list.update([*providers.names(), IMPORTS])
        if self._to_list and self._listing.finished.is_set():
            self._listing = self._worker.rescan(sorted(self._to_list))
            self._to_list.clear()

    def _read(self, changes: dict[str, Stamps], known: dict[str, KnownFiles]) -> None:
        changed: dict[int, Wanted] = {}
        for name, paths in changes.items():
            for path in paths:
                owner = known[name].owners.get(path) if name in known else None
                if owner and (fresh := restat(owner.source)):
                    changed[owner.id] = replace(
                        owner, source=fresh, new_bytes=abs(fresh.size - owner.source.size)
                    )
                else:
                    self._to_list.add(name)
        if changed:
            self._worker.read(list(changed.values()))

    def _poll_single_files(self) -> None:
        """Notice changes to the settings, to single files, to a watched folder's own entries and
        to roots that were absent.

        A watch on an agent's whole home would cover its caches and work trees, so these are polled.
        """
        watched = [
            *self._places,
            *((self._worker.data.settings, name) for name in providers.names()),
        ]
        stamps = {place: stamp_of(str(place)) for place in {place for place, _ in watched}}
        self._to_list.update(
            name for place, name in watched if stamps[place] != self._stamps.get(place)
        )
        self._to_list.update(name for root, name in self._absent if os.path.exists(root))  # noqa: PTH110
        self._stamps = stamps


def _inodes(places: set[tuple[Path, str]]) -> dict[Path, int]:
    return {place: place.stat().st_ino for place, _ in places if os.path.isdir(place)}  # noqa: PTH112


def _watched(provider: str, root: Path) -> list[Path]:
    try:
        return list(providers.load(provider).watched(root))
    except Exception:  # One provider's fault must not end the watching of the others.
        log.exception("The provider %s names nothing to watch", provider)
        return []
