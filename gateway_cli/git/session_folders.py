"""Finds the folder in which a session's work goes on, also when its own is gone."""

import os
from pathlib import Path
from typing import NamedTuple

from gateway_cli.git import facts
from gateway_cli.system import folders
from threadline.system import git_repository
from threadline.v1.continuity_pb2 import Place
from threadline.v1.history_pb2 import Notice, Session


class Folder(NamedTuple):
    path: str
    notices: list[Notice]


def find(session: Session, here: Place | None = None) -> Folder | None:
    """Its own folder or work tree, or else the clone at `here`, or else its repository.

    `here` defaults to the current folder.
    """
    for folder in map(folders.unmasked, (session.cwd, session.worktree)):
        if os.path.isdir(folder):  # noqa: PTH112 (pathlib raises when access is denied)
            return Folder(folder, [])
    if clone := facts.clone_here(session, here or facts.place()):
        return _instead(session, clone, "in this clone")
    if repository := _own_repository(session):
        return _instead(session, repository, f"in its repository, at {repository}")
    return None


def _instead(session: Session, folder: Path, where: str) -> Folder:
    message = (
        f"The folder of {session.short_id}, {session.cwd}, is gone, so the work goes on {where}."
    )
    return Folder(str(folder), [Notice(kind="folder_missing", message=message)])


def _own_repository(session: Session) -> Path | None:
    """The session's folder within its repository's main work tree, which outlives the others."""
    folder = folders.unmasked(session.repo)
    if not (os.path.isdir(folder) and git_repository.find(folder)):  # noqa: PTH112
        return None
    return facts.clone_here(session, facts.place(folder))
