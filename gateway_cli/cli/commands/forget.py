"""forget"""

import shlex
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.terminal import output
from threadline.errors import ThreadlineError, usage
from threadline.text import count

if TYPE_CHECKING:
    from gateway_cli.services.connection import Connection
    from threadline.v1.continuity_pb2 import ForgetDerivedRequest
    from threadline.v1.history_pb2 import Notice, Session
    from threadline.v1.ingest_pb2 import ForgetResponse
    from threadline.v1.work_pb2 import Place

_NAMED, _NAMED_IN_A_DRY_RUN = 10, 500


def forget(
    context: typer.Context,
    sessions: Annotated[
        list[str] | None, typer.Argument(metavar="ID...", help="The sessions to forget.")
    ] = None,
    missing: Annotated[
        bool, typer.Option("--missing", help="Every session whose source has vanished.")
    ] = False,
    repo: Annotated[
        str | None,
        typer.Option(
            "--repo",
            "-r",
            metavar="REPO",
            help="A repository or folder, with all that is kept for it.",
        ),
    ] = None,
    purge: Annotated[
        bool, typer.Option("--purge", help="Also rebuild and vacuum, so that no trace is left.")
    ] = False,
    undo: Annotated[
        bool, typer.Option("--undo", help="Let forgotten sessions be scanned again.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Delete sessions, with their sub-agents, from the archive and from every later scan.

    The agent's own files are not touched. The archive may hold the only copy.

    Example: threadline forget 3f2a9c1e --purge
    """
    from gateway_cli.operations import derived
    from gateway_cli.services.connection import connect
    from gateway_cli.terminal import display
    from threadline.v1.continuity_pb2 import ForgetDerivedRequest
    from threadline.v1.ingest_pb2 import ForgetRequest, ForgetResponse

    if undo and dry_run:
        raise usage("--undo has no dry run.", "It deletes nothing: leave out --dry-run.")
    if repo is not None and (sessions or missing or undo or not repo.strip()):
        raise usage(
            "--repo takes a path or a name, and goes without ids, --missing and --undo.",
            "Give one of them.",
        )
    request = ForgetRequest(
        sessions=sessions, missing=missing, purge=purge, undo=undo, dry_run=not undo
    )
    with connect(context) as connection:
        ingest, repositories = connection.ingest(), list["Place"]()
        if repo is not None:
            found, repositories = _of_repository(connection, repo, is_unseen=yes and not dry_run)
            request.sessions.extend(found)
        work = derived.work_of(connection, repositories)
        if repo is not None and not (request.sessions or any(work.values())):
            fix = "`threadline stats` lists the repositories."
            raise ThreadlineError("not_found", f"The archive has no session of {repo}.", fix)
        response = ingest.Forget(request) if request.sessions or repo is None else ForgetResponse()
        what = _described(len(response.session_ids), work)
        matched = _matched(repositories)
        if matched:
            output.note(f"{repo} matches:")
            output.choices(
                [display.tilde(one["repo"]) for one in matched], [one["remote"] for one in matched]
            )
        if dry_run:
            _name(connection, response.session_ids, _NAMED_IN_A_DRY_RUN)
        elif not undo and (response.session_ids or purge or repositories):
            _name(connection, response.session_ids, _NAMED)
            if not yes and (response.session_ids or repositories):
                _confirm(what)
            # Exactly what was shown is forgotten, whatever has vanished since.
            doomed = ForgetDerivedRequest(sessions=response.session_ids, repositories=repositories)
            response = _carry_out(connection, doomed, purge)
            response.notices.extend(
                _offer_exclusion(connection, repositories, may_ask=not (yes or as_json))
            )
    if as_json:
        counts = {f"{noun}_count": number for noun, number in work.items()}
        output.print_json(
            {**output.plain(response), **counts, "repositories": matched, "dry_run": dry_run}
        )
    elif dry_run:
        output.say(f"Would forget {what}.")
    else:
        done = "Brought back" if undo else "Forgot and purged" if purge else "Forgot"
        output.say(f"{done} {what}.")
        if response.remains:
            output.say("What remains:")
        for remnant in response.remains:
            output.say("  " + ": ".join(filter(None, [remnant.note, display.tilde(remnant.where)])))
    output.notices(response.notices)


def _carry_out(
    connection: "Connection", doomed: "ForgetDerivedRequest", purge: bool
) -> "ForgetResponse":
    from gateway_cli.operations import derived
    from threadline.v1.ingest_pb2 import ForgetRequest, ForgetResponse

    recorded = derived.record(connection, doomed)
    response = ForgetResponse()
    if doomed.sessions or purge:
        response = connection.ingest().Forget(ForgetRequest(sessions=doomed.sessions, purge=purge))
    doomed.sessions[:] = response.session_ids
    response.remains.extend(derived.remove(connection, doomed))
    derived.discard(recorded)
    if response.session_ids and connection.data.replaced.exists():
        note = "the databases that `db restore` replaced"
        response.remains.add(kind="backups", where=str(connection.data.replaced), note=note)
    return response


def _of_repository(
    connection: "Connection", repo: str, is_unseen: bool
) -> tuple[list[str], list["Place"]]:
    """Its sessions, and the folders that it goes by."""
    from gateway_cli.cli.commands.sharing import listed
    from threadline.v1.search_pb2 import ListSessionsRequest, SessionFilter
    from threadline.v1.work_pb2 import Place

    ref = options.repo_ref(repo)
    request = ListSessionsRequest(filter=SessionFilter(repo=ref), subagents=True, raw=True)
    sessions = list(listed(connection.search(), request))
    if remotes := _unrelated_remotes(sessions):
        raise ThreadlineError(
            "ambiguous", f"Several repositories have been at {repo}.", "Give one's remote.", remotes
        )
    if is_unseen and ref.name:
        _require_whole_name(ref.name, sessions)
    places = [(ref.path, ref.remote)] if ref.path else []
    places += sorted({(session.repo, session.remote) for session in sessions})
    # Work may be stored under a removed worktree, which was once taken for a repository of its own.
    places += sorted(
        {
            (one.cwd, "")
            for one in sessions
            if not (one.worktree or one.remote) and one.cwd != one.repo
        }
    )
    # In a folder that another project has used too, only the remote says whose a thread or a task
    # is.
    shared = {
        path for path, remote in places if path and remote and _has_held_others(connection, path)
    }
    places = [
        ("" if path in shared else path, remote)
        for path, remote in places
        if remote or path not in shared
    ]
    repositories = [Place(repo=path, remote=remote) for path, remote in dict.fromkeys(places)]
    return [session.id for session in sessions], repositories


def _require_whole_name(name: str, sessions: Sequence["Session"]) -> None:
    """Once `shop` is forgotten, the same command would otherwise delete `workshop`."""
    from threadline.redaction import redact
    from threadline.system import folder_names

    def fits(place: str) -> bool:
        return any(
            folder_names.is_called(one.casefold(), name.casefold())
            for one in (place, redact(place))
        )

    folders, remotes = (
        {one.repo for one in sessions} - {""},
        {one.remote for one in sessions} - {""},
    )
    if (
        folder_names.is_absolute(name)
        or any(map(fits, folders))
        or (remotes and all(map(fits, remotes)))
    ):
        return
    message = f"{name!r} is not the whole name of all that it matches."
    fix = "Give the repository's path, or leave out --yes to see what would be deleted."
    raise ThreadlineError("ambiguous", message, fix, sorted(map(redact, folders | remotes)))


def _has_held_others(connection: "Connection", path: str) -> bool:
    from gateway_cli.cli.commands.sharing import listed
    from threadline.v1.search_pb2 import ListSessionsRequest, RepoRef, SessionFilter

    request = ListSessionsRequest(
        filter=SessionFilter(repo=RepoRef(path=path)), subagents=True, raw=True
    )
    return bool(_unrelated_remotes(listed(connection.search(), request)))


def _unrelated_remotes(sessions: Iterable["Session"]) -> list[str]:
    from threadline.redaction import redact
    from threadline.system.git_repository import are_namesakes

    remotes = sorted({session.remote for session in sessions if session.remote})
    if all(are_namesakes(remote, remotes[0]) for remote in remotes):
        return []
    return [redact(remote) for remote in remotes]


def _matched(repositories: Sequence["Place"]) -> list[dict[str, str]]:
    from threadline.redaction import redact

    with_remote = {place.repo for place in repositories if place.remote}
    places = sorted(
        (one.repo, one.remote) for one in repositories if one.remote or one.repo not in with_remote
    )
    return [{"repo": redact(repo), "remote": redact(remote)} for repo, remote in places]


def _described(sessions: int, work: dict[str, int]) -> str:
    *most, last = [
        count(sessions, "session"),
        *(count(number, noun) for noun, number in work.items() if number),
    ]
    return f"{', '.join(most)} and {last}" if most else last


def _name(connection: "Connection", sessions: Sequence[str], most: int) -> None:
    from threadline.v1.search_pb2 import ListSessionsRequest

    if not sessions:
        return
    total, named = count(len(sessions), "session"), sessions[:most]
    request = ListSessionsRequest(ids=named, subagents=True, limit=most)
    titles = {
        one.id: one.title
        for one in connection.search(announce=False).ListSessions(request).sessions
    }
    output.note(f"{total} to forget:")
    output.choices(named, [titles.get(name, "") for name in named])
    if len(sessions) > most:
        output.note(f"  and {count(len(sessions) - most, 'other')}")


def _confirm(what: str) -> None:
    if not sys.stdin.isatty():
        raise usage(f"Forgetting {what} needs a confirmation.", "Add --yes.")
    if not typer.confirm(f"Delete {what} from the archive?", err=True):
        output.note("Nothing was forgotten.")
        raise typer.Exit(1)


def _offer_exclusion(
    connection: "Connection", repositories: Sequence["Place"], may_ask: bool
) -> list["Notice"]:
    """Forgetting reaches only the sessions that exist, and the next one would be archived."""
    from gateway_cli.config import exclusions
    from threadline.text import one_line
    from threadline.v1.history_pb2 import Notice

    remotes = [place.remote for place in repositories]
    folders = exclusions.needed_for(
        connection.data, [place.repo for place in repositories], remotes
    )
    if not folders:
        return []
    if may_ask and typer.confirm(
        f"Also keep new sessions of {one_line(', '.join(folders))} out?", err=True
    ):
        exclusions.add(connection.data, folders)
        return [
            Notice(
                kind="excluded",
                message=f"It is now excluded. `{connection.command} exclude` lists what is.",
            )
        ]
    command = f"{connection.command} exclude {shlex.join(folders)}"
    return [
        Notice(
            kind="not_excluded",
            message=f"Its new sessions will be archived. To keep them out: {command}",
        )
    ]
