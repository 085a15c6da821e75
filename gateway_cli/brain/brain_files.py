"""A brain's folder. One in a repository may have come with a clone, so no link in it
is followed.
"""

import json
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, suppress
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gateway_cli.services.connection import Connection
from gateway_cli.system import folders
from threadline.config.data_dir import DataDir, write_atomically
from threadline.errors import ThreadlineError
from threadline.markers import episode_file
from threadline.system import folder_names, git_repository, time_zone
from threadline.text import clean
from threadline.v1 import continuity_pb2 as pb

if TYPE_CHECKING:
    from threadline.v1.continuity_pb2_grpc import ContinuityServiceStub

READS = (pb.OPERATION_SHOW, pb.OPERATION_WHY)
_LARGEST_FILE = 1 << 20
_TRIES = 5


class BrainFolder(ABC):
    is_kept = False
    """Whether it is in the data directory."""

    def __init__(self, path: Path, within: Path) -> None:
        self.path, self._within = path, within

    def read(self, name: str) -> bytes:
        """Read one of the brain's files. It is empty when it is absent, or cannot be trusted."""
        with suppress(OSError, ThreadlineError):
            return self._bytes(name)
        return b""

    def edit(self, connection: Connection, request: pb.EditBrainRequest) -> pb.EditBrainResponse:
        continuity = connection.continuity()
        request.is_kept = self.is_kept
        request.ClearField("time_zone")
        request.time_zone.extend(time_zone.local())
        if request.operation in READS:
            return self._look(continuity, request)
        with lock(connection.data, f"brain-{sha256(os.fsencode(self.path)).hexdigest()[:16]}"):
            for _ in range(_TRIES):
                request.brain = self._bytes("brain.json")
                request.state = self._bytes("state.json")
                response = continuity.EditBrain(request)
                # An editor takes no lock, so the file may have changed while the service worked.
                if self._bytes("brain.json") == request.brain:
                    self._write(request, response)
                    return response
        raise ThreadlineError(
            "busy", f"{self.path / 'brain.json'} keeps changing.", "Run the command again."
        )

    def take_other_files(self, source: "BrainFolder") -> None:
        """Copy its episodes and its earlier copies, which no request carries."""
        for name in [*source._episodes(), *source._backups()]:
            write_atomically(self._file(name), source._bytes(name))

    def session_ids(self) -> set[str]:
        """The sessions that it, or an earlier copy of it, may have taken something from."""
        ids = set(_object(_object_in(self._bytes("state.json")).get("sessions")))
        for decision in self._decisions():
            ids.add(str(decision.get("source", "")).rpartition("#")[0])
        ids.add(
            str(
                _object(_object_in(self._bytes("brain.json")).get("signals")).get(
                    "last_session_id", ""
                )
            )
        )
        return {clean(one) for one in ids if one}

    def quotations(self, sessions: Collection[str]) -> list[str]:
        """What a handoff may have quoted of these sessions through this brain."""
        texts = [
            one.get("decision")
            for one in self._decisions()
            if str(one.get("source")).rpartition("#")[0] in sessions
        ]
        for name, value in _object(_object_in(self._bytes("state.json")).get("derived")).items():
            if name.startswith("working_set."):
                texts += value if isinstance(value, list) else [value]
        return [text for text in texts if text and isinstance(text, str)]

    def _decisions(self) -> list[dict[str, Any]]:
        brains = [_object_in(self._bytes(name)) for name in ("brain.json", *self._backups())]
        listed = [
            brain["decisions"] for brain in brains if isinstance(brain.get("decisions"), list)
        ]
        decisions = [_object(decision) for some in listed for decision in some]
        return [decision for decision in decisions if decision.get("decision")]

    def forget(self, connection: Connection, place: pb.Place, sessions: Sequence[str]) -> str:
        """Take out what came from these sessions. Returns a note on what may remain."""
        backups = {name: self._bytes(name) for name in self._backups()}
        has_state = bool(self._bytes("state.json").strip())
        request = pb.EditBrainRequest(operation=pb.OPERATION_FORGET, place=place, sessions=sessions)
        request.episodes.extend(self._episodes())
        request.backups.update(backups)
        response = self.edit(connection, request)
        # Nothing can be taken out of a copy that is not valid.
        for name in [
            *(name for name in backups if name not in response.files),
            *map(episode_file, sessions),
        ]:
            self._file(name).unlink(missing_ok=True)
        if not has_state:
            return (
                "the brain's entries, since without its state.json nothing says which came"
                " from a session"
            )
        if self.is_kept:
            return "what was written into the brain by hand"
        return "what was written into the brain by hand, and any commit of it"

    def _episodes(self) -> list[str]:
        return [f"episodes/{clean(file.name)}" for file in self._file("episodes").glob("*.md")]

    def _backups(self) -> list[str]:
        return sorted(file.name for file in self.path.glob("brain.????????-??????-????.bak"))

    def _look(
        self, continuity: "ContinuityServiceStub", request: pb.EditBrainRequest
    ) -> pb.EditBrainResponse:
        request.brain = self._bytes("brain.json")
        request.state = self.read("state.json")
        response = continuity.EditBrain(request)
        if response.invalid:
            message = (
                f"brain.json is invalid: {response.invalid}. This is the last valid one, which"
                " `threadline brain update` puts back."
            )
            response.notices.add(kind="brain_invalid", message=message)
        return response

    def _write(self, request: pb.EditBrainRequest, response: pb.EditBrainResponse) -> None:
        if not response.files:
            return
        self._make_folder()
        self._file("episodes").mkdir(exist_ok=True)
        needs_backup = response.invalid or (
            request.operation == pb.OPERATION_RESET and request.brain
        )
        if needs_backup and request.operation != pb.OPERATION_FORGET:
            backup = self._file(f"brain.{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.bak")
            write_atomically(backup, self._file("brain.json").read_bytes())
            if response.invalid:
                message = (
                    f"brain.json was invalid: {response.invalid}."
                    f" It is kept as {backup}, and the last valid one is"
                    f" back."
                )
                response.notices.add(kind="brain_invalid", message=clean(message))
            else:
                response.notices.add(
                    kind="brain_saved", message=clean(f"The earlier brain is kept as {backup}.")
                )
        if request.operation == pb.OPERATION_RESET:
            for episode in self._file("episodes").glob("*-??????.md"):
                # Voyager keeps its own episodes in the same folder.
                if b"\n- Session: " in self.read(f"episodes/{episode.name}"):
                    episode.unlink()
        for name, text in sorted(response.files.items()):
            if self._bytes(name) != text.encode():
                write_atomically(self._file(name), text.encode())

    @abstractmethod
    def _make_folder(self) -> None:
        """Make the folder, before each write."""

    def _bytes(self, name: str) -> bytes:
        path = self._file(name)
        if not path.is_file():
            return b""
        if path.stat().st_size > _LARGEST_FILE:
            raise ThreadlineError(
                "too_large", f"{path} is larger than 1 MB.", "Move old entries to another file."
            )
        # An emptied file, as `jq . brain.json > brain.json` leaves, is damaged and must not pass
        # for an absent one.
        return path.read_bytes() or b"\n"

    def _file(self, name: str) -> Path:
        path = self.path / name
        if path.resolve() != self._within.resolve() / path.relative_to(self._within):
            raise ThreadlineError(
                "io",
                f"{path} is, or lies behind, a symbolic link.",
                "Replace the link with a real file or folder.",
            )
        return path


class RepositoryBrain(BrainFolder):
    def __init__(self, repo: str) -> None:
        self.repo = Path(folders.on_disk(repo))
        ours = self.repo / ".threadline"
        voyagers = self.repo / ".claude/voyager"
        # Release 0.1.0 took a bare clone's own folder for the repository.
        in_clone = self.repo / folder_names.BARE / ".threadline"
        if os.path.lexists(in_clone / "brain.json") and not os.path.lexists(ours / "brain.json"):
            ours = in_clone
        is_ours = os.path.lexists(ours / "brain.json") or not os.path.lexists(
            voyagers / "brain.json"
        )
        super().__init__(ours if is_ours else voyagers, within=self.repo)

    @classmethod
    def around(cls, folder: str) -> "RepositoryBrain":
        """Find the brain from a real path, whose name a `Place` may be unable to hold."""
        path = str(Path(folder).expanduser().resolve())
        found = git_repository.find(path)
        return cls(found.root if found else path)

    def _make_folder(self) -> None:
        if not self.repo.is_dir():
            raise ThreadlineError(
                "not_found", f"{self.repo} is not a folder.", "Run the command in the repository."
            )
        # Only a new brain is ignored, since deleting the .gitignore is how a person commits one.
        if not self._file("brain.json").is_file():
            self.path.mkdir(parents=True, exist_ok=True)
            if not os.path.lexists(self.path / ".gitignore"):
                write_atomically(self.path / ".gitignore", b"*\n")


def lock(data: DataDir, name: str) -> AbstractContextManager[object]:
    from filelock import FileLock

    data.create()
    return FileLock(data.run / f"{name}.lock")


def _object_in(data: bytes) -> dict[str, Any]:
    try:
        return _object(json.loads(data))
    except (ValueError, RecursionError):
        return {}


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
