"""The addresses under /api/. Each runs a command that only reads, and returns its `--json`."""

from collections.abc import Callable, Sequence

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from gateway_cli.replies.plain_json import Json, dump
from gateway_cli.services.caller import Caller
from gateway_cli.viewer import failures
from threadline.errors import ThreadlineError, usage

RunCommand = Callable[[Caller, str, Sequence[tuple[str, str]]], Json]
"""Runs a command with named arguments. The command line provides it."""

# A name in braces is one of the command's arguments or options. The query gives the others.
COMMANDS = {
    "/api/search": "search",
    "/api/sessions": "list",
    "/api/sessions/{session:path}": "show",
    "/api/files/{session:path}": "files",
    "/api/diff/{session:path}": "diff",
    "/api/tree/{session:path}": "tree",
    "/api/compaction/{session:path}": "compaction",
    "/api/workflow/{session:path}": "workflow",
    "/api/tools": "tools",
    "/api/touched": "touched",
    "/api/fix": "fix",
    "/api/repo": "repo",
    "/api/stats": "stats",
    "/api/cost": "cost",
    "/api/secrets": "secrets",
    "/api/lessons": "lessons",
    "/api/brief": "brief",
    "/api/status": "status",
    "/api/sources": "sources",
    "/api/threads": "thread list",
    "/api/threads/{thread}": "thread show",
    "/api/threads/{thread}/activity": "thread activity",
    "/api/threads/{thread}/checkpoints": "thread checkpoint list",
    "/api/brain": "brain show",
    "/api/tasks": "task list",
    "/api/tasks/debt": "task debt",
    "/api/tasks/inbox/{as:path}": "task inbox",
    "/api/tasks/{task}": "task show",
    "/api/board": "board read",
}


def routes(caller: Caller, run: RunCommand) -> list[Route]:
    def endpoint(command: str) -> Callable[[Request], Response]:
        def answer(request: Request) -> Response:
            given = [pair for pair in request.query_params.multi_items() if pair[0] != "token"]
            try:
                for name, _ in given:
                    if name in request.path_params:
                        raise usage(f"The path already gives {name}.", "Leave that parameter out.")
                return _json(run(caller, command, [*request.path_params.items(), *given]))
            except Exception as fault:
                return failures.as_json(fault)

        return answer

    return [
        *(Route(path, endpoint(command)) for path, command in COMMANDS.items()),
        Route("/api/", _index),
    ]


def is_asked(request: Request) -> bool:
    return f"{request.scope['path']}/".startswith("/api/")


def no_address(status: int) -> Response:
    if status == 405:
        error = ThreadlineError("usage", "The API only reads.", "Use GET.")
    else:
        error = ThreadlineError("not_found", "The API has no such address.", "/api/ lists them.")
    return failures.as_json(error, status)


def _index(request: Request) -> Response:
    addresses = [
        {"path": path.replace(":path", ""), "command": f"threadline {command}"}
        for path, command in COMMANDS.items()
    ]
    return _json({"addresses": addresses})


def _json(reply: Json) -> Response:
    return Response(dump(reply), media_type="application/json")
