"""The options that commands share, and how their values are read."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gateway_cli.cli.periods import moment
from threadline import agents
from threadline.errors import usage

if TYPE_CHECKING:
    from threadline.v1.search_pb2 import RepoRef, SessionFilter

_LARGEST_NUMBER = 2**31 - 1


def bounded(number: int | None) -> int | None:
    """What a request's field can hold.

    As `max`, the figure would be printed in every option's help.
    """
    if number is not None and number > _LARGEST_NUMBER:
        raise typer.BadParameter(f"The largest is {_LARGEST_NUMBER:,}.")
    return number


def providers(incomplete: str) -> list[str]:
    return [name for name in agents.names() if name.startswith(incomplete)]


def sessions(context: typer.Context, incomplete: str) -> list[tuple[str, str]]:
    from gateway_cli.services.connection import recent_sessions

    return recent_sessions(context.find_root().params.get("home"), incomplete)


def work_tree(context: typer.Context, typed: str) -> str:
    """A repository's name stands for its main work tree."""
    return (
        typed if context.resilient_parsing or Path(typed).is_dir() else repo_folder(context, typed)
    )


def _file_or_stdout(path: Path | None) -> Path | None:
    return None if str(path) == "-" else path


OutOrStdout = Annotated[
    Path | None,
    typer.Option(
        "--out", "-o", metavar="PATH", callback=_file_or_stdout, help="Write a file, not stdout."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
NoRedact = Annotated[bool, typer.Option("--no-redact", help="Do not mask secrets.")]
Cursor = Annotated[str | None, typer.Option(metavar="TEXT", help="Go on from an earlier page.")]
Limit = Annotated[
    int | None,
    typer.Option("--limit", "-n", min=1, callback=bounded, metavar="N", help="The size of a page."),
]
Providers = Annotated[
    list[str] | None,
    typer.Option(
        "--provider",
        "-p",
        metavar="NAME",
        autocompletion=providers,
        help="Only this agent. Repeatable.",
    ),
]
Repo = Annotated[
    str | None,
    typer.Option(
        "--repo", "-r", metavar="REPO", help="Only this repository: a path, or part of its name."
    ),
]
Where = Annotated[
    str,
    typer.Option(
        "--repo",
        "-r",
        metavar="REPO",
        callback=work_tree,
        help="A folder in the work tree, or the repository's name.",
    ),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be done, and do nothing.")]
Host = Annotated[str | None, typer.Option(metavar="NAME", help="Only this machine.")]
Since = Annotated[
    str | None,
    typer.Option(metavar="WHEN", help='From 7d, monday, "last week", 2026-03 or 2026-03-01.'),
]
Until = Annotated[
    str | None, typer.Option(metavar="WHEN", help="Up to this time, or to the end of this period.")
]
Thread = Annotated[
    str,
    typer.Option("--thread", metavar="THREAD", help="This thread, by its id.", show_default=False),
]
SessionId = Annotated[
    str,
    typer.Argument(
        metavar="ID", autocompletion=sessions, help="A session's id, or a unique start of it."
    ),
]


def session_filter(
    providers: list[str] | None,
    repo: str | None,
    since: str | None,
    until: str | None,
    host: str | None = None,
) -> "SessionFilter":
    from threadline.v1.search_pb2 import SessionFilter

    wanted = SessionFilter(
        providers=provider_names(providers), repo=None if repo is None else repo_ref(repo)
    )
    wanted.host = host or ""
    if since is not None:
        wanted.since.FromDatetime(moment(since, "--since"))
    if until is not None:
        wanted.until.FromDatetime(moment(until, "--until", at_end=True))
    if since is not None and until is not None and wanted.since.seconds > wanted.until.seconds:
        raise usage(
            f"--since {since} is later than --until {until}.", "Give --since the earlier time."
        )
    return wanted


def provider_names(given: list[str] | None) -> list[str]:
    return [name.strip().lower() for value in given or [] for name in value.split(",")]


def repo_ref(typed: str) -> "RepoRef":
    from gateway_cli.system import folders
    from threadline.system import git_repository
    from threadline.text import clean
    from threadline.v1.search_pb2 import RepoRef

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


def repo_folder(context: typer.Context, typed: str) -> str:
    """For a filter that the continuity service applies: it knows repositories by their folders, and
    not by name.
    """
    from gateway_cli.services.connection import connect
    from gateway_cli.system import folders
    from threadline.v1.search_pb2 import SessionFilter, TimelineRequest

    if not (ref := repo_ref(typed)).name:
        return folders.on_disk(typed)
    with connect(context) as connection:
        found = connection.search().Timeline(
            TimelineRequest(filter=SessionFilter(repo=ref), limit=1)
        )
    return folders.on_disk(found.repo)


def enum_names(flag: str, typed: list[str] | None, names: list[str]) -> list[Any]:
    known = {name.partition("_")[2].lower(): name for name in names[1:]}
    words = [
        word.strip().lower().replace("-", "_") for value in typed or [] for word in value.split(",")
    ]
    if unknown := [word for word in words if word not in known]:
        raise usage(f"{flag} has no value {unknown[0]!r}.", f"Choose from: {', '.join(known)}.")
    return [known[word] for word in words]
