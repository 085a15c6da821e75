"""Runs one tool call as its command."""

from contextlib import suppress
from pathlib import PurePath
from typing import Any

import typer

from gateway_cli.mcp import reply_size
from gateway_cli.mcp.tools import Tool, Toolset
from gateway_cli.services.caller import Caller
from gateway_cli.services.connection import connect
from gateway_cli.terminal import output
from threadline.errors import ThreadlineError, usage
from threadline.redaction import redact
from threadline.text import each_text, well_formed
from threadline.v1.search_pb2 import RepoRef, SessionFilter, TimelineRequest

_CUT = (
    "Long texts or lists were cut to fit."
    " To read one event whole, call `show` with its session and range=SEQ,"
    " and go on with `offset`."
)


def call(tool: Tool | Toolset, given: dict[str, Any], caller: Caller) -> dict[str, Any]:
    given = {name: value for name, value in given.items() if value is not None}
    if isinstance(tool, Toolset):
        tool = tool.chosen(given.pop("action", None))
    if tool.page and not any(name in given for name in ("limit", "last")):
        given["limit"] = tool.page
    tool.words(given)  # Bad arguments are refused before any is used.
    if "repo" in given:
        given["repo"] = _known_folder(str(given["repo"]), caller)
    reply = _run(tool, given, caller)
    return reply if reply_size.fits(reply) else _made_to_fit(tool, given, caller, reply)


def _made_to_fit(
    tool: Tool, given: dict[str, Any], caller: Caller, whole: dict[str, Any]
) -> dict[str, Any]:
    reply = whole
    while tool.page and (items := _page_length(whole)) > 1 and not reply_size.fits(reply):
        if not reply_size.fits(reply := reply_size.shortened(whole, reply_size.PAGE_CHARACTERS)):
            # A smaller page, unlike a cut one, comes with the right cursor.
            whole = reply = _run(tool, {**given, "limit": items // 2}, caller)
    if (reply := reply_size.forced_to_fit(reply)) != whole:
        cut = (
            f"The reply was cut to fit. All of it is in {reply['path']}"
            if "path" in reply
            else _CUT
        )
        reply["notices"] = [*reply.get("notices", []), {"kind": "truncated", "message": cut}]
    return reply


def _run(tool: Tool, given: dict[str, Any], caller: Caller) -> dict[str, Any]:
    replies: list[dict[str, Any]] = []
    token = output.captured.set(replies)
    try:
        words = [well_formed(word) for word in tool.words(given)]
        with (
            suppress(typer.Exit),
            tool.command.make_context(tool.name, words, obj=caller) as context,
        ):
            tool.command.invoke(context)
    except Exception as fault:
        if hasattr(fault, "format_message"):
            raise usage(fault.format_message(), "Correct the argument.") from None
        raise
    finally:
        output.captured.reset(token)
    # The services mask what they send.
    # To that, a command that writes adds the folders that it found here.
    return each_text(replies[-1], redact) if tool.writes else replies[-1]


def _page_length(reply: dict[str, Any]) -> int:
    return max(
        len(reply.get(name, ()))
        for name in ("hits", "events", "sessions", "episodes", "touches", "tasks", "notes")
    )


def _known_folder(typed: str, caller: Caller) -> str:
    """A command looks into the folder that it is given, so it gets only the server's own or one in
    the archive.
    """
    if typed == ".":
        return typed
    ref = RepoRef(path=typed) if PurePath(typed).is_absolute() else RepoRef(name=typed)
    with connect(caller) as connection:
        found = connection.search().Timeline(
            TimelineRequest(filter=SessionFilter(repo=ref), limit=1)
        )
    if not any(found.repo == one.repo or one.remote for one in found.sessions):
        fix = 'Leave out `repo`, or give "." or a `repo` value from `list`.'
        raise ThreadlineError(
            "not_found", f"No session that this server can see has worked in {typed}.", fix
        )
    return typed if redact(typed) in found.worktrees else found.repo
