"""A repository's brain, wherever it is: in the data directory until `brain init`, and then in the
repository.
"""

import os
from contextlib import AbstractContextManager, nullcontext
from hashlib import sha256
from pathlib import Path
from typing import TypedDict

from gateway_cli.brain import kept_brains
from gateway_cli.brain.brain_files import READS, BrainFolder, RepositoryBrain, lock
from gateway_cli.brain.forgotten_entries import clean_brain
from gateway_cli.services.connection import Connection
from threadline.config.data_dir import DataDir
from threadline.errors import ThreadlineError
from threadline.system import folder_names
from threadline.text import clean, one_line
from threadline.v1 import continuity_pb2 as pb
from threadline.v1.history_pb2 import Notice

_MOST_TOP_FILES = 1000


class Carried(TypedDict):
    """The fields in which a request for a handoff or a context carries the brain."""

    brain: bytes
    brain_state: bytes
    brain_is_kept: bool


def carried(data: DataDir, place: pb.Place) -> Carried:
    """A repository's brain, for a request to carry.

    The service leaves out a repository's own file unless `brain init` accepted it.
    """
    if not place.repo:
        return Carried(brain=b"", brain_state=b"", brain_is_kept=False)
    folder = kept_brains.find(data, place) or RepositoryBrain(place.repo)
    return Carried(
        brain=folder.read("brain.json"),
        brain_state=folder.read("state.json"),
        brain_is_kept=folder.is_kept,
    )


class Brain:
    """A repository's brain, in the repository or in the data directory.

    `folder` is a real path in the repository, for one whose name a `Place` may be unable to hold.
    """

    def __init__(self, connection: Connection, place: pb.Place, folder: str = "") -> None:
        self._connection, self._place = connection, place
        self._in_repository = (
            RepositoryBrain.around(folder) if folder else RepositoryBrain(place.repo)
        )

    def edit(self, request: pb.EditBrainRequest) -> tuple[Path, pb.EditBrainResponse]:
        """Carry out a request, and return the brain's folder with the reply."""
        request.place.CopyFrom(self._place)
        request.top_files[:] = self._top_files()
        takes_in_sessions = request.operation in (pb.OPERATION_INIT, pb.OPERATION_UPDATE)
        notices = self._connection.refresh() if takes_in_sessions else []
        with nullcontext() if request.operation in READS else self._turn():
            folder = self._folder()
            if request.operation == pb.OPERATION_INIT:
                folder, response = self._in_repository, self._init(folder, request)
            else:
                response = folder.edit(self._connection, request)
        response.notices.extend(notices)
        if folder.is_kept and self._in_repository.read("brain.json"):
            message = (
                f"{self._in_repository.path / 'brain.json'} is not used, since it may have come"
                " with a clone."
                " Read it, then run `threadline brain init` to accept it."
            )
            response.notices.add(kind="brain_not_accepted", message=clean(message))
        return folder.path, response

    def is_stored(self) -> bool:
        """Whether it has been written to, wherever it is."""
        if kept_brains.find(self._connection.data, self._place):
            return True
        return bool(self._in_repository.read("brain.json")) and self._has_opted_in()

    def _folder(self) -> BrainFolder:
        # A kept brain comes first, so that an `init` that failed half-way hides nothing.
        if kept := kept_brains.find(self._connection.data, self._place):
            return kept
        if self._has_opted_in():
            return self._in_repository
        return kept_brains.new(self._connection.data, self._place)

    def _has_opted_in(self) -> bool:
        try:
            self._connection.continuity().EditBrain(
                pb.EditBrainRequest(operation=pb.OPERATION_SHOW, place=self._place)
            )
        except ThreadlineError as error:
            if error.kind == "no_brain":
                return False
            raise
        return True

    def _init(self, before: BrainFolder, request: pb.EditBrainRequest) -> pb.EditBrainResponse:
        connection, target = self._connection, self._in_repository
        if not os.access(target.path if target.path.exists() else target.repo, os.W_OK):
            fix = (
                "Make it writable, or go on without `brain init`: the brain also works from the"
                " data directory."
            )
            raise ThreadlineError("io", f"{target.path} cannot be written.", fix)
        update = pb.EditBrainRequest(
            operation=pb.OPERATION_UPDATE, place=self._place, top_files=request.top_files
        )
        kept = kept_brains.find(connection.data, self._place)
        notices: list[Notice] = []
        if kept:
            # This stores all that `brain show` showed, and mends an invalid file.
            notices += kept.edit(connection, update).notices
            request.kept_brain = kept.read("brain.json")
            request.kept_state = kept.read("state.json")
        response = target.edit(connection, request)
        notices += response.notices
        if kept:
            target.take_other_files(kept)
            kept.delete()
        # A brain that moved with its repository was out of reach of any `forget` since.
        was_cleaned = clean_brain(connection, target, self._place)
        if was_cleaned or before.is_kept:
            response = target.edit(connection, update)
            notices += response.notices
        del response.notices[:]
        response.notices.extend({notice.message: notice for notice in notices}.values())
        return response

    def _turn(self) -> AbstractContextManager[object]:
        """Lock the repository's brain, wherever it is.

        The lock is held from before the brain is looked for, so that nothing is written to one
        that `init` has just moved.
        """
        name = sha256(folder_names.key(self._place.repo).encode()).hexdigest()[:16]
        return lock(self._connection.data, f"brain-of-{name}")

    def _top_files(self) -> list[str]:
        try:
            names = sorted(one_line(entry.name) for entry in self._in_repository.repo.iterdir())
        except OSError:
            # The viewer also shows repositories that are gone, or are on another machine.
            return []
        return names[:_MOST_TOP_FILES]
