"""Reads the arguments that choose sessions, events and repositories."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gateway_cli.services.connection import Connection
from threadline.errors import usage
from threadline.system import git_repository
from threadline.text import clean
from threadline.v1.search_pb2 import RepoRef, SessionFilter, TimelineRequest


def session_filter(
    providers: Sequence[str] | None = None,
    repo: str | None = None,
    since: str | None = None,
    until: str | None = None,
    host: str | None = None,
    *,
    tags: Sequence[str] | None = None,
    starred: bool = False,
) -> SessionFilter:
    wanted = SessionFilter(
        providers=provider_names(providers), repo=None if repo is None else repo_ref(repo)
    )
    wanted.host = host or ""
    wanted.tags.extend(tag_names(tags))
    wanted.starred = starred
    if since is None and until is None:
        return wanted
    from gateway_cli.operations.periods import moment

    if since is not None:
        wanted.since.FromDatetime(moment(since, "--since"))
    if until is not None:
        wanted.until.FromDatetime(moment(until, "--until", at_end=True))
    if since is not None and until is not None and wanted.since.seconds > wanted.until.seconds:
        raise usage(
            f"--since {since} is later than --until {until}.", "Give --since the earlier time."
        )
    return wanted


def provider_names(given: Sequence[str] | None) -> list[str]:
    return [name.strip().lower() for value in given or [] for name in value.split(",")]


def tag_names(given: Sequence[str] | None) -> list[str]:
    """Tags are shown with a # before them, so they may be typed with one."""
    return [clean(tag).strip().lstrip("#") for value in given or [] for tag in value.split(",")]


def enum_names(flag: str, typed: Sequence[str] | None, names: list[str]) -> list[Any]:
    known = {name.partition("_")[2].lower(): name for name in names[1:]}
    words = [
        word.strip().lower().replace("-", "_") for value in typed or [] for word in value.split(",")
    ]
    if unknown := [word for word in words if word not in known]:
        raise usage(f"{flag} has no value {unknown[0]!r}.", f"Choose from: {', '.join(known)}.")
    return [known[word] for word in words]


def repo_ref(typed: str) -> RepoRef:
    from gateway_cli.system import folders

    path = Path(typed).expanduser()
    if not (path.is_absolute() or typed.startswith(".") or path.is_dir()):
        return RepoRef(name=typed)
    folder = str(Path(folders.on_disk(str(path))).resolve())
    found = git_repository.find(folder)
    return (
        RepoRef(path=clean(found.root), remote=found.remote)
        if found
        else RepoRef(path=clean(folder))
    )


def repo_folder(connection: Connection, typed: str) -> str:
    """The folder of a repository that is given by its name or a path.

    The continuity service knows repositories only by their folders.
    """
    from gateway_cli.system import folders

    if not (ref := repo_ref(typed)).name:
        return folders.on_disk(typed)
    found = connection.search().Timeline(TimelineRequest(filter=SessionFilter(repo=ref), limit=1))
    return folders.on_disk(found.repo)
