"""files, diff, touched, blame and fix"""

import os
import re
import shlex
import sys
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from gateway_cli.cli import options
from gateway_cli.terminal import output
from threadline.text import count

if TYPE_CHECKING:
    from google.protobuf.message import Message

    from threadline.v1.provenance_pb2 import Occurrence
    from threadline.v1.search_pb2_grpc import SearchServiceStub

_Reply = TypeVar("_Reply", bound="Message")
_PIPED_CHARACTERS = 10_000
_SIGNS = {"+": "green", "-": "red", "@": "cyan"}
_CERTAINTIES = {"exact": "green", "likely": "yellow", "none": "dim"}


def files(
    context: typer.Context, session: options.SessionId, as_json: options.Json = False
) -> None:
    """List the files that a session and its sub-agents read or edited.

    Example: threadline files 3f2a9c1e
    """
    from gateway_cli.terminal import display
    from threadline.v1.provenance_pb2 import FilesRequest

    response, _ = _ask(context, lambda search: search.Files(FilesRequest(session=session)), as_json)
    if not as_json:
        display.table(
            [
                [
                    (count(one.edit_count, "edit"), "green" if one.edit_count else "dim"),
                    (count(one.read_count, "read"), "dim"),
                    (display.tilde(one.path), ""),
                ]
                for one in response.files
            ]
        )
    _finish(
        response,
        not (as_json or response.files)
        and "It recorded no file. What shell commands touch is not tracked.",
    )


def diff(
    context: typer.Context,
    session: options.SessionId,
    path: Annotated[
        str, typer.Argument(metavar="[PATH]", help="Only this file.", show_default=False)
    ] = "",
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    no_redact: options.NoRedact = False,
    as_json: options.Json = False,
) -> None:
    """Show what a session changed in each file, from the archive alone.

    Example: threadline diff 3f2a9c1e src/retry.py
    """
    from gateway_cli.terminal import display
    from threadline.v1.provenance_pb2 import BASIS_HUNKS, DiffRequest

    request = DiffRequest(
        session=session, path=path, limit=limit or 0, cursor=cursor or "", raw=no_redact
    )
    response, _ = _ask(context, lambda search: search.Diff(request), as_json)
    for file in () if as_json else response.files:
        if file.basis == BASIS_HUNKS:
            output.note(
                (f"Only the hunks of {count(file.edit_count, 'edit')} are known, in order:", "dim")
            )
        output.say((f"--- {'/dev/null' if file.change == 'add' else file.path}", "bold"))
        output.say((f"+++ {'/dev/null' if file.change == 'delete' else file.path}", "bold"))
        _print_diff(file.diff)
    display.more("" if as_json else response.next_cursor)
    where = f" to {path}. `threadline files` lists what it touched" if path else ""
    _finish(response, not (as_json or response.files) and f"It recorded no change{where}.")


def touched(
    context: typer.Context,
    path: Annotated[
        str, typer.Argument(metavar="PATH", help="A file or a folder. It need not exist any more.")
    ],
    edits: Annotated[bool, typer.Option("--edits", help="Leave out reads.")] = False,
    where: options.Where = ".",
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """List every session that read or edited a file, in any worktree.

    Example: threadline touched src/retry.py
    """
    from gateway_cli.git import blame as git_blame
    from gateway_cli.terminal import display
    from threadline.v1.history_pb2 import ACTION_EDIT
    from threadline.v1.provenance_pb2 import TouchedRequest

    request = TouchedRequest(
        file=git_blame.file_ref(path, where, context.obj.raw), edits_only=edits
    )
    request.ending, request.limit, request.cursor = (
        "" if path.startswith(("/", ".", "~")) else path,
        limit or 0,
        cursor or "",
    )
    response, _ = _ask(context, lambda search: search.Touched(request), as_json)
    first_seen = list(dict.fromkeys(one.session_id for one in response.touches))
    rows = []
    for _, group in groupby(
        sorted(response.touches, key=lambda one: first_seen.index(one.session_id)),
        lambda one: one.session_id,
    ):
        touches = list(group)
        changed = [one for one in touches if one.action == ACTION_EDIT]
        latest, did = (
            (changed or touches)[0],
            count(len(changed), "edit") if changed else count(len(touches), "read"),
        )
        rows.append(
            [
                (f"{latest.short_id} #{latest.seq}", "cyan"),
                (display.when(latest.at), "dim"),
                (did, "green" * bool(changed)),
                (latest.title, ""),
            ]
        )
    if not as_json:
        display.table(rows)
        display.more(response.next_cursor)
    _finish(response, not (as_json or rows) and "No session recorded reading or editing it.")


def blame(
    context: typer.Context,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A file that git tracks.")],
    lines: Annotated[
        str | None, typer.Option("--lines", "-L", metavar="A,B", help="Only these lines: 10,40.")
    ] = None,
    where: options.Where = ".",
    as_json: options.Json = False,
) -> None:
    """Say which conversation wrote each line, and why.

    Example: threadline blame src/retry.py -L 10,40
    """
    from gateway_cli.git import blame as git_blame
    from gateway_cli.terminal import display
    from threadline.v1.provenance_pb2 import BlameRequest

    at_line = re.fullmatch(r"(.+?):(\d+)(?::\d+)?", file)  # As compilers and editors write a place.
    if at_line and lines is None and not os.path.lexists(Path(where).expanduser() / file):
        file, lines = at_line[1], at_line[2]
    ref = git_blame.file_ref(file, where, context.obj.raw, bool(context.obj.confined))
    request = BlameRequest(file=ref, chunks=git_blame.chunks(ref, lines))
    response, command = _ask(context, lambda search: search.Blame(request), as_json)
    told = set()
    for one in () if as_json else response.ranges:
        match, span = (
            output.plain(one)["match"],
            f"{one.start}-{one.end}" if one.end > one.start else str(one.start),
        )
        commit = f"{one.commit[:8]} {one.author}: {one.summary}" if one.commit else "not committed"
        whose = f"{one.short_id} #{one.seq} ({one.evidence.replace('_', ' ')})  " * bool(
            one.session_id
        )
        output.say(
            (f"{span:>9}  ", "bold"),
            (f"{match:7}", _CERTAINTIES[match]),
            (whose, "cyan"),
            (commit, "dim"),
        )
        if one.session_id and one.show not in told:
            told.add(one.show)
            for label, text in {"asked: ": one.prompt, "agent: ": one.reasoning}.items():
                if text:
                    display.prose((f"{'':11}{label}", "dim"), text, indent=18)
            output.say((f"{'':11}{command}{one.show.removeprefix('threadline')}", "dim"))
    _finish(response)


def fix(
    context: typer.Context,
    error: Annotated[
        list[str],
        typer.Argument(
            metavar="TEXT", help="The error's line, or a whole traceback. - reads it from stdin."
        ),
    ],
    providers: options.Providers = None,
    repo: options.Repo = None,
    since: options.Since = None,
    until: options.Until = None,
    host: options.Host = None,
    limit: options.Limit = None,
    as_json: options.Json = False,
) -> None:
    """Find where an error occurred before, and what was done until its command passed.

    Example: threadline fix "ModuleNotFoundError: No module named 'yaml'"
    """
    from gateway_cli.terminal import display
    from threadline.v1.search_pb2 import SearchRequest

    if error == ["-"] and output.captured.get() is None:  # Under MCP, stdin is the protocol's.
        error = [sys.stdin.buffer.read().decode(errors="replace")[-_PIPED_CHARACTERS:]]
    wanted = options.session_filter(providers, repo, since, until, host)
    request = SearchRequest(
        query=" ".join(error), filter=wanted, limit=limit or 0, asking=context.obj.asking
    )
    response, command = _ask(context, lambda search: search.Fix(request), as_json)
    for number, one in enumerate(() if as_json else response.fixes):
        outcome = ("  resolved", "green") if one.resolved else ("  no pass recorded", "yellow")
        output.say(
            *["\n"] * bool(number), (display.title_beside(one.title, outcome[0]), "bold"), outcome
        )
        _print_occurrence(one)
        output.say((f"  {command} show {shlex.quote(one.short_id)} --around {one.seq}", "dim"))
    _finish(
        response,
        not (as_json or response.fixes) and "No session met that error. Try `threadline search`.",
    )


def _print_occurrence(one: "Occurrence") -> None:
    from gateway_cli.terminal import display
    from threadline.v1.history_pb2 import Tool

    output.say(
        (
            f"  {display.folder_name(one.repo)} · {display.when(one.at, '%Y-%m-%d')} · {one.match}",
            "dim",
        )
    )
    number = (f"  #{one.seq} ", "cyan")
    if one.command:
        output.say(number, f"$ {one.command}")
    display.prose(" " * 6 if one.command else number, (one.snippet, "red"), indent=6)
    if one.steps_left_out:
        output.say((f"  … {count(one.steps_left_out, 'step')}", "dim"))
    for step in one.steps:
        did = (
            f"$ {step.command}"
            if step.command
            else ", ".join(f"{e.change} {display.tilde(e.path)}" for e in step.edits)
        )
        mark = display.outcome_mark(Tool(outcome=step.outcome)) if step.outcome else "no result"
        output.say(
            (f"  #{step.seq} ", "cyan"),
            did or "an edit",
            (mark and f"  [{mark}]", "red" if step.failed else "yellow"),
        )
        for edit in step.edits:
            _print_diff(edit.diff, indent="      ")
    if one.resolved:
        output.say(
            (f"  #{one.passed_seq} ", "cyan"), (f"$ {one.passed_command}  [passed]", "green")
        )
    if one.explanation:
        display.prose(("  agent: ", "dim"), one.explanation)


def _print_diff(text: str, indent: str = "") -> None:
    for line in text.removesuffix("\n").split("\n") if text else ():
        output.say((indent + line, _SIGNS.get(line[:1], "")))


def _ask(
    context: typer.Context, call: Callable[["SearchServiceStub"], _Reply], as_json: bool
) -> tuple[_Reply, str]:
    """The reply, and how to run another command on the same archive."""
    from gateway_cli.services.connection import connect

    with connect(context) as connection:
        response = call(connection.search())
    if as_json:
        output.print_message(response)
    return response, connection.command


def _finish(response: Any, nothing: str | bool = "") -> None:
    if nothing:
        output.note(str(nothing))
    output.notices(response.notices)
