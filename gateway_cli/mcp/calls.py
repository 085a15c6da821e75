"""Runs one tool call: checks its arguments, calls the function, and fits the reply."""

from collections.abc import Mapping
from pathlib import Path, PurePath

from gateway_cli.mcp import drafts, fitting
from gateway_cli.mcp.definitions import Tool, Toolset
from gateway_cli.mcp.drafts import Draft
from gateway_cli.mcp.wording import Wording
from gateway_cli.operations.filters import repo_folder
from gateway_cli.operations.sessions import repo_timeline
from gateway_cli.replies.plain_json import Json
from gateway_cli.services.caller import Caller
from gateway_cli.services.connection import Connection, connect
from threadline.errors import ThreadlineError, explain, usage
from threadline.redaction import redact
from threadline.text import each_text
from threadline.v1.search_pb2 import RepoRef, SessionFilter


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
    def run(**changes: int) -> Draft:
        answer = tool.function(connection, **{**keywords, **changes})
        draft = answer if isinstance(answer, Draft) else drafts.of(answer)
        for notice in draft.reply.get("notices", ()):
            notice["message"] = wording.statement(notice["message"])
        if tool.writes:
            # The services mask what they send. To that, a tool that writes adds folders from here.
            return draft._replace(reply=each_text(draft.reply, redact))
        return draft

    draft = run()
    if "cursor" in tool.arguments and "limit" in tool.arguments:
        draft = fitting.whole_page(draft, lambda count: run(limit=count))
    return fitting.fitted(draft, tool.command_line)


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
