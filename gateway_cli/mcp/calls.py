"""Runs one tool call: checks its arguments, calls the function, and fits the reply."""

from collections.abc import Mapping
from pathlib import Path, PurePath

from gateway_cli.mcp import reply_size
from gateway_cli.mcp.definitions import Tool, Toolset
from gateway_cli.mcp.wording import Wording
from gateway_cli.operations.filters import repo_folder
from gateway_cli.operations.sessions import repo_timeline
from gateway_cli.replies.plain_json import Json, to_json
from gateway_cli.services.caller import Caller
from gateway_cli.services.connection import Connection, connect
from threadline.errors import ThreadlineError, explain, usage
from threadline.redaction import redact
from threadline.text import each_text
from threadline.v1.search_pb2 import RepoRef, SessionFilter

_CUT = (
    "Long texts or lists were cut to fit."
    " To read one event whole, call `show` with its session and range=SEQ,"
    " and go on with `offset`."
)
_PAGED = ("hits", "events", "sessions", "episodes", "touches", "tasks", "notes")


def call(offered: Mapping[str, Tool | Toolset], name: str, given: Json, caller: Caller) -> Json:
    if name not in offered:
        raise usage(f"This server has no tool {name!r}.", f"Choose from: {', '.join(offered)}.")
    given = {key: value for key, value in given.items() if value is not None}
    tool = offered[name]
    if isinstance(tool, Toolset):
        tool = tool.chosen(given.pop("action", None))
    keywords = tool.read(given)
    wording = Wording(tool, offered.values(), given)
    try:
        with connect(caller) as connection:
            if "repo" in keywords:
                folder = _known_folder(connection, keywords["repo"])
                if tool.arguments["repo"].about.is_work_tree and not Path(folder).is_dir():
                    folder = repo_folder(connection, folder)
                keywords["repo"] = folder
            reply = _fitting_reply(tool, connection, keywords, wording)
    except Exception as fault:
        raise wording.error(explain(fault)) from None
    return reply


def _fitting_reply(tool: Tool, connection: Connection, keywords: Json, wording: Wording) -> Json:
    def run(**changes: int) -> Json:
        reply = to_json(tool.function(connection, **{**keywords, **changes}))
        for notice in reply.get("notices", ()):
            notice["message"] = wording.statement(notice["message"])
        # The services mask what they send. To that, a tool that writes adds folders from here.
        return each_text(reply, redact) if tool.writes else reply

    reply = whole = run()
    if reply_size.fits(reply):
        return reply
    has_pages = "cursor" in tool.arguments and "limit" in tool.arguments
    while has_pages and (items := _page_length(whole)) > 1 and not reply_size.fits(reply):
        reply = reply_size.shortened(whole, reply_size.PAGE_CHARACTERS)
        if not reply_size.fits(reply):
            # A smaller page, unlike a cut one, comes with the right cursor.
            whole = reply = run(limit=items // 2)
    if (reply := reply_size.forced_to_fit(reply)) != whole:
        cut = (
            f"The reply was cut to fit. All of it is in {reply['path']}"
            if "path" in reply
            else _CUT
        )
        reply["notices"] = [*reply.get("notices", []), {"kind": "truncated", "message": cut}]
    return reply


def _page_length(reply: Json) -> int:
    return max(len(reply.get(name, ())) for name in _PAGED)


def _known_folder(connection: Connection, typed: str) -> str:
    """Refuse any `repo` but the server's own folder or one in the archive.

    An operation looks into the folder that it is given.
    """
    if typed == ".":
        return typed
    ref = RepoRef(path=typed) if PurePath(typed).is_absolute() else RepoRef(name=typed)
    found = repo_timeline(connection, SessionFilter(repo=ref), limit=1)
    if not any(found.repo == one.repo or one.remote for one in found.sessions):
        fix = 'Leave out `repo`, or give "." or a `repo` value from `list`.'
        raise ThreadlineError(
            "not_found", f"No session that this server can see has worked in {typed}.", fix
        )
    return typed if redact(typed) in found.worktrees else found.repo
