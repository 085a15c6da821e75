"""The options that commands share, and how their values are read."""

from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gateway_cli.cli.connections import connected
from gateway_cli.operations.choices import LARGEST_NUMBER
from gateway_cli.services.caller import Caller
from threadline import agents


def bounded(number: int | None) -> int | None:
    """Refuse a number that a request's field cannot hold.

    As `max`, the figure would be printed in every option's help.
    """
    if number is not None and number > LARGEST_NUMBER:
        raise typer.BadParameter(f"The largest is {LARGEST_NUMBER:,}.")
    return number


def providers(incomplete: str) -> list[str]:
    return [name for name in agents.names() if name.startswith(incomplete)]


def sessions(context: typer.Context, incomplete: str) -> list[tuple[str, str]]:
    """Complete a session's id. It starts no service, and must never fail."""
    from gateway_cli.operations.sessions import completions
    from gateway_cli.services.connection import connect

    caller = Caller(context.find_root().params.get("home"), no_daemon=True)
    with suppress(Exception), connect(caller) as connection:
        return completions(connection, incomplete)
    return []


def work_tree(context: typer.Context, typed: str) -> str:
    """Find the folder that was meant. A repository's name stands for its main work tree."""
    if context.resilient_parsing or Path(typed).is_dir():
        return typed
    from gateway_cli.operations.filters import repo_folder

    with connected(context) as connection:
        return repo_folder(connection, typed)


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
    typer.Option("--limit", "-n", min=1, callback=bounded, metavar="N", help="How many to show."),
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
Tags = Annotated[
    list[str] | None,
    typer.Option("--tag", metavar="TAG", help="Only sessions with this tag. Repeatable."),
]
Starred = Annotated[bool, typer.Option("--starred", help="Only starred sessions.")]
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
        metavar="ID",
        autocompletion=sessions,
        help="A session's id, a unique start of it, its name, or last.",
    ),
]
Budget = Annotated[
    str,
    typer.Option(
        metavar="SIZE", help="A hard cap: compact (2k tokens), balanced (6k), full (20k) or Nk."
    ),
]
Steal = Annotated[
    bool,
    typer.Option("--steal", help="Take the thread's lease from another agent. It is recorded."),
]
As = Annotated[
    str | None,
    typer.Option(
        "--as", metavar="NAME", help="Who you are. Default: the asking session, or the user."
    ),
]
Addressee = Annotated[
    str, typer.Option(metavar="NAME", help="For this name, agent or session.", show_default=False)
]
ReadOnly = Annotated[bool, typer.Option("--read-only", help="Leave out the tools that write.")]
PageFile = Annotated[
    Path | None, typer.Option("--out", "-o", metavar="PATH", help="Default: a file in this folder.")
]


class Service(StrEnum):
    ingest = "ingest"
    search = "search"
    continuity = "continuity"
    parser = "parser"
