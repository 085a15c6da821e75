"""The work in a repository that the archive names, whose folder need not be on this machine."""

from collections.abc import Sequence
from pathlib import Path

from gateway_cli.git import facts as git_facts
from gateway_cli.operations.sessions import repo_timeline
from gateway_cli.services.connection import Connection
from threadline.errors import ThreadlineError
from threadline.v1 import continuity_pb2 as pb
from threadline.v1 import tasks_pb2
from threadline.v1.history_pb2 import Session
from threadline.v1.search_pb2 import RepoRef, SessionFilter

_LARGEST_PAGE = 500


def find_project(
    connection: Connection, repo: RepoRef, opens_folders: bool
) -> tuple[pb.Place, Session]:
    """A repository's place, and its latest session.

    The place is the one that `status` has in its folder. Where that folder is gone, or is not to
    be opened, it is the place of the latest session.
    """
    timeline = repo_timeline(connection, SessionFilter(repo=repo), limit=1)
    if not timeline.sessions:
        message = f"No session has worked in {timeline.repo}."
        raise ThreadlineError("not_found", message, "Choose one under Projects.")
    latest = timeline.sessions[0]
    place = pb.Place(
        repo=timeline.repo,
        worktree=latest.worktree or timeline.repo,
        branch=latest.branch,
        remote=latest.remote,
    )
    if opens_folders:
        on_disk = git_facts.place(timeline.repo)
        if on_disk.repo == timeline.repo and on_disk.branch:
            place = on_disk
    place.host = connection.host
    return place, latest


def absent_place(connection: Connection, where: str) -> pb.Place | None:
    """The place of a repository that the archive knows by this path, if no such folder is here."""
    if Path(where).expanduser().is_dir():
        return None
    try:
        place, _ = find_project(connection, RepoRef(path=where), opens_folders=False)
    except ThreadlineError as error:
        if error.kind in ("not_found", "ambiguous"):
            return None
        raise
    # A mistyped path must not pass for a repository above it.
    return place if where in (place.repo, place.worktree) else None


def project_status(connection: Connection, place: pb.Place) -> pb.StatusResponse:
    return connection.continuity().Status(pb.StatusRequest(here=place))


def project_threads(
    connection: Connection, place: pb.Place | None, states: Sequence[str]
) -> list[pb.Thread]:
    """Every thread in these states. Without a place, those of every repository."""
    request = pb.ListThreadsRequest(
        repo=place.repo if place else "",
        states=[pb.State.Value(f"STATE_{one.upper()}") for one in states],
        limit=_LARGEST_PAGE,
    )
    threads: list[pb.Thread] = []
    while True:
        page = connection.continuity().ListThreads(request)
        threads += page.threads
        if not page.next_cursor:
            return threads
        request.cursor = page.next_cursor


def project_checkpoints(connection: Connection, thread_id: str) -> pb.ListCheckpointsResponse:
    return connection.continuity().ListCheckpoints(pb.GetThreadRequest(thread=thread_id))


def project_brief(
    connection: Connection,
    place: pb.Place | None,
    wanted: SessionFilter,
    limit: int | None = None,
    cursor: str = "",
) -> pb.BriefResponse:
    """The stand-up. `place` stands for the filter's repository."""
    request = pb.BriefRequest(
        place=place,
        providers=wanted.providers,
        since=wanted.since if wanted.HasField("since") else None,
        until=wanted.until if wanted.HasField("until") else None,
        host=wanted.host,
        limit=limit or 0,
        cursor=cursor,
    )
    return connection.continuity().Brief(request)


def project_tasks(
    connection: Connection, place: pb.Place, states: Sequence[str], limit: int, cursor: str = ""
) -> tasks_pb2.ListTasksResponse:
    """Without states, the unfinished ones."""
    request = tasks_pb2.ListTasksRequest(
        here=place,
        states=[tasks_pb2.Stage.Value(f"STAGE_{one.upper()}") for one in states],
        limit=limit,
        cursor=cursor,
    )
    return connection.continuity().ListTasks(request)


def project_board(
    connection: Connection, place: pb.Place, limit: int, cursor: str = ""
) -> tasks_pb2.ReadBoardResponse:
    request = tasks_pb2.ReadBoardRequest(here=place, limit=limit, cursor=cursor)
    return connection.continuity().ReadBoard(request)


def project_brain(connection: Connection, place: pb.Place) -> pb.EditBrainResponse:
    from gateway_cli.brain.brains import Brain

    _, shown = Brain(connection, place).edit(pb.EditBrainRequest(operation=pb.OPERATION_SHOW))
    return shown
