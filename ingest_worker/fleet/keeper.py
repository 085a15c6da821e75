"""Fills the outbox while the archive takes nothing, and empties it once it does."""

import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from ingest_worker import providers
from ingest_worker.fleet.courier import Courier, Found, Parcel, not_sent
from ingest_worker.fleet.outbox import Held, Outbox
from ingest_worker.provider_kit.admission import Postponed
from ingest_worker.stopping import Stopping
from threadline.config import settings_guard
from threadline.errors import ThreadlineError, explain
from threadline.rpc.channels import Unreachable
from threadline.v1.fleet_pb2 import FinishRequest

_DEEPEST_SUBAGENT = 5


class Keeper:
    def __init__(self, courier: Courier) -> None:
        self._courier, self._data = courier, courier.data

    @cached_property
    def _outbox(self) -> Outbox:
        return Outbox(self._data.outbox)

    def close(self) -> None:
        if "_outbox" in vars(self):
            self._outbox.close()

    def explain(self, fault: Exception) -> ThreadlineError:
        """Turn a fault into an error that names the outbox, if that is damaged.

        The outbox is the only database on this machine whose damage matters.
        """
        error = explain(fault)
        if error.kind != "damaged_archive" or isinstance(fault, ThreadlineError):
            return error
        fix = (
            "Run `threadline services stop`, and move it aside."
            " It may hold sessions that their agents have deleted."
        )
        return ThreadlineError(error.kind, f"{self._data.outbox} is damaged: {fault}.", fix)

    def holds_anything(self) -> bool:
        return self._data.outbox.exists() and bool(self._outbox.held())

    def record_sent(self, provider: str, sessions: Iterable[Found]) -> None:
        stamps = {source.stamp for found in sessions for _, source in found.sources}
        with suppress(
            OSError, sqlite3.Error
        ):  # It only spares copying, so a full disk must not stop the sending.
            self._outbox.record_sent(provider, stamps)

    def ask_for_folders(self) -> list[str]:
        folders = self._courier.known_folders()
        with suppress(OSError, sqlite3.Error):
            self._outbox.record_folders(folders)
        return folders

    def keep(self, names: Iterable[str]) -> None:
        exclude = settings_guard.load(self._data).exclude
        folder_readers: set[str] = set()
        before = self._outbox.folders()

        def keep_sessions_of(provider: str) -> None:
            def folders() -> list[str]:
                folder_readers.add(provider)
                return self._outbox.folders()

            if self._courier.stopping.is_set():
                raise Stopping
            self._courier.list_roots(provider, folders)
            sessions = self._courier.found[provider].values()
            self._outbox.keep(
                provider, [source for found in sessions for source in found.sources], exclude
            )

        for provider in sorted(names):
            keep_sessions_of(provider)
        # The sessions just copied may name folders that hold another agent's history.
        if self._outbox.folders() != before:
            for provider in sorted(folder_readers):
                keep_sessions_of(provider)

    def deliver(self) -> ThreadlineError | None:
        """Send every copy in the outbox.

        A copy is deleted only once the archive has it on its disk. Returns the first refusal.
        """
        waiting = [held for held in self._outbox.held() if held.provider in providers.names()]
        delivered: list[Held] = []
        refusals: list[ThreadlineError] = []
        for waits_left in reversed(range(_DEEPEST_SUBAGENT + 1)):
            due, waiting = waiting, []
            for held in due:
                try:
                    self._deliver(held, may_wait=waits_left > 0)
                    delivered.append(held)
                except Postponed:
                    waiting.append(held)
                except Unreachable:
                    raise
                except ThreadlineError as error:
                    if error.kind in ("unauthenticated", "forbidden", "version", "same_host"):
                        raise  # The rest would fare no better.
                    refusals.append(not_sent(held.provider, held.native_id, error))
        self._courier.archive.Finish(
            FinishRequest(host=self._courier.host, quiet=True, durable=True)
        )
        self._outbox.discard(delivered)
        return next(iter(refusals), None)

    def _deliver(self, held: Held, may_wait: bool) -> None:
        for copy in self._outbox.copies(held):
            parcel = Parcel(
                held.provider, held.root, copy.source, may_wait, copy.lent, copy.excluded_cwd
            )
            if not self._courier.deliver(parcel):
                fix = (
                    f"Its copy stays in {self._data.outbox}. `threadline sources` gives the reason."
                )
                raise ThreadlineError(
                    "source_failed", "The copy that was kept of it cannot be read.", fix
                )
