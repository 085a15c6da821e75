"""The brains in the data directory: one folder for each repository that has not run
`brain init`.
"""

import json
import os
import shutil
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from gateway_cli.brain.brain_files import BrainFolder
from gateway_cli.system import folders
from threadline.config.data_dir import DataDir, write_atomically
from threadline.system import folder_names, git_repository
from threadline.v1.work_pb2 import Place

_OWNER_FILE = "repository.json"


class KeptBrain(BrainFolder):
    """A brain in the data directory.

    Only threadline and the person write here, so it is trusted without `brain init`.
    """

    is_kept = True

    def __init__(self, path: Path, owner: Place) -> None:
        super().__init__(path, within=path.parent)
        self.owner = owner

    def delete(self) -> None:
        # A deletion that is cut short must leave a brain that the next one still finds.
        for entry in sorted(self.path.iterdir(), key=lambda one: one.name == _OWNER_FILE):
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()
        self.path.rmdir()

    def _make_folder(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        owner = json.dumps({"repo": self.owner.repo, "remote": self.owner.remote}).encode()
        if self.read(_OWNER_FILE) != owner:
            write_atomically(self.path / _OWNER_FILE, owner)


def every(data: DataDir) -> list[KeptBrain]:
    found = []
    for file in sorted(data.brains.glob(f"*/{_OWNER_FILE}")):
        try:
            owner = json.loads(file.read_bytes())
            found.append(KeptBrain(file.parent, Place(repo=owner["repo"], remote=owner["remote"])))
        except (OSError, ValueError, KeyError, TypeError):
            continue  # It is not ours, or was deleted meanwhile.
    return found


def find(data: DataDir, place: Place) -> KeptBrain | None:
    """Find this folder's brain, or one that the repository left behind when it moved.

    A write records the new folder.
    """
    brains = every(data)
    fitting = [
        one
        for one in brains
        if _is_same_folder(one.owner, place) and not _are_unrelated(one.owner, place)
    ]
    if not fitting and place.remote:
        fitting = [
            one for one in brains if one.owner.remote == place.remote and _is_gone(one.owner)
        ]
    if not fitting:
        return None
    return KeptBrain(
        fitting[0].path, Place(repo=place.repo, remote=place.remote or fitting[0].owner.remote)
    )


def new(data: DataDir, place: Place) -> KeptBrain:
    """A new brain, whose folder is made by the first write."""
    taken = {one.path.name for one in every(data)}
    name = f"{folder_names.key(place.repo)}\0{place.remote}"
    # A brain that followed its repository elsewhere still has the name that it got here.
    while (name := sha256(name.encode()).hexdigest()[:16]) in taken:
        continue
    return KeptBrain(data.brains / name, Place(repo=place.repo, remote=place.remote))


def of_repositories(data: DataDir, repositories: Sequence[Place]) -> list[KeptBrain]:
    """Find brains by folder or by remote, as `forget --repo` finds threads and tasks."""
    remotes = {place.remote for place in repositories if place.remote}
    return [
        brain
        for brain in every(data)
        if brain.owner.remote in remotes
        or any(_is_same_folder(brain.owner, place) for place in repositories)
    ]


def _is_same_folder(one: Place, other: Place) -> bool:
    return folder_names.key(one.repo) == folder_names.key(other.repo)


def _are_unrelated(one: Place, other: Place) -> bool:
    """Whether these are different projects.

    Another project may be cloned into a folder, and must not get the decisions of the one before.
    """
    return bool(one.remote and other.remote) and not git_repository.are_namesakes(
        one.remote, other.remote
    )


def _is_gone(place: Place) -> bool:
    return not os.path.isdir(folders.on_disk(place.repo))  # noqa: PTH112 (it never raises)
