"""exclude"""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.terminal import output
from threadline.errors import ThreadlineError, usage
from threadline.system import folder_names
from threadline.text import count

if TYPE_CHECKING:
    from gateway_cli.services.connection import Connection
    from threadline.v1.history_pb2 import Notice


def exclude(
    context: typer.Context,
    folders: Annotated[
        list[str] | None,
        typer.Argument(metavar="DIR...", help="Folders, or globs in quotes. With none, list them."),
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Archive these again.")] = False,
    as_json: options.Json = False,
) -> None:
    """Keep a project out of the archive, with its worktrees, clones and sub-agents.

    What is already archived stays until you run `threadline forget --repo DIR`.

    Example: threadline exclude ~/clients/acme
    """
    from gateway_cli.config import exclusions
    from gateway_cli.services.connection import connect
    from gateway_cli.terminal import display

    if remove and not folders:
        raise usage("--remove needs a folder.", "`threadline exclude` lists the excluded ones.")
    entries = [exclusions.entry_for(typed) for typed in folders or []]
    added, removed, notices = [], [], []
    with connect(context) as connection:
        if remove:
            removed = exclusions.remove(connection.data, entries)
        else:
            _refuse_mistyped(folders or [], entries)
            # First, since asking the archive may start a worker, which scans.
            added = exclusions.add(connection.data, entries)
            notices = [notice for entry in entries for notice in _notices(connection, entry)]
        listed = exclusions.current(connection.data)
    if as_json:
        plain_notices = [output.plain(notice) for notice in notices]
        output.print_json(
            {"excluded": listed, "added": added, "removed": removed, "notices": plain_notices}
        )
    elif entries:
        for entry in entries:
            if remove:
                output.say(
                    f"{display.tilde(entry)} is no longer excluded."
                    " The next scan archives its sessions."
                )
            else:
                output.say(
                    f"{display.tilde(entry)} is {'now' if entry in added else 'already'} excluded."
                )
    elif listed:
        for item in listed:
            output.say(display.tilde(item))
    else:
        output.note("Nothing is excluded. `threadline exclude DIR` keeps a project out.")
    output.notices(notices)


def _refuse_mistyped(typed: list[str], entries: list[str]) -> None:
    """A project's bare name would be taken for a folder here, and exclude nothing."""
    from gateway_cli.config import exclusions

    for given, entry in zip(typed, entries, strict=True):
        if folder_names.is_not_local(entry):
            continue
        if Path(entry).is_file():
            raise usage(f"{entry} is a file.", "Give the project's folder.")
        if not (
            exclusions.is_glob(entry)
            or Path(entry).is_dir()
            or Path(given).expanduser().is_absolute()
        ):
            raise usage(
                f"There is no folder {entry}.", "Give its whole path, which need not exist yet."
            )


def _notices(connection: "Connection", entry: str) -> list["Notice"]:
    from gateway_cli.config import exclusions
    from threadline.v1.history_pb2 import Notice
    from threadline.v1.search_pb2 import RepoRef, SessionFilter, TimelineRequest

    if exclusions.is_glob(entry):
        message = (
            "Matching sessions that are already archived stay, until you run `threadline forget"
            " --repo` on each."
        )
        return [Notice(kind="still_archived", message=message)]
    notices = []
    if entry.startswith(folder_names.ORIGIN):
        ref = RepoRef(name=entry.removeprefix(folder_names.ORIGIN))
    else:
        if not Path(entry).is_dir():
            message = f"There is no folder {entry} now. Check the spelling."
            notices.append(Notice(kind="folder_missing", message=message))
        ref = options.repo_ref(entry)
        # For a part of a repository, `forget --repo` would take the rest too.
        if ref.path != entry and not Path(entry, ".git").exists():
            ref = RepoRef(path=entry)
    try:
        timeline = connection.search(announce=False).Timeline(
            TimelineRequest(filter=SessionFilter(repo=ref))
        )
    except ThreadlineError:
        return notices  # The setting is saved, whatever ails the archive.
    if archived := sum(agent.session_count for agent in timeline.agents):
        command = f"{connection.command} forget --repo {shlex.quote(ref.name or timeline.repo)}"
        message = (
            f"The archive already holds {count(archived, 'session')} of {timeline.repo}."
            f" To delete: {command}"
        )
        notices.append(Notice(kind="still_archived", message=message))
    remotes = [session.remote for session in timeline.sessions if not Path(entry).is_dir()]
    if origins := exclusions.needed_for(connection.data, [], remotes):
        command = f"{connection.command} exclude {shlex.join(origins)}"
        message = (
            "No checkout here names its origin."
            f" To keep its worktrees and clones out too: {command}"
        )
        notices.append(Notice(kind="not_excluded", message=message))
    return notices
