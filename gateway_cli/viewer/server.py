"""The viewer's routes, and the server that listens on loopback."""

import secrets
import socket
import threading
import webbrowser
from collections.abc import Awaitable, Callable
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from gateway_cli.services.caller import Caller, last_result
from gateway_cli.services.connection import connect
from gateway_cli.terminal import output
from gateway_cli.viewer import access, api, drop_routes, drops, failures, sharing
from gateway_cli.viewer.guard import Guard
from gateway_cli.viewer.page import Json, Visit
from gateway_cli.viewer.renderer import page
from gateway_cli.viewer.views import (
    actions,
    candidates,
    labels,
    leaks,
    lessons,
    numbers,
    overview,
    projects,
    reading,
    search,
    standup,
)
from gateway_cli.viewer.views import session as session_views
from gateway_cli.viewer.written import Written
from threadline.config.data_dir import DataDir
from threadline.errors import ThreadlineError
from threadline.text import well_formed

View = Callable[[Visit], Json | Response]
# An id may hold a slash, so it comes last.
# Templates that start with an underscore are parts of pages, for the script.
_VIEWS: dict[str, tuple[View, str]] = {
    "/": (search.search, "search"),
    "/projects": (projects.projects, "projects"),
    "/project": (projects.project, "project"),
    "/part/open": (projects.left_open, "_open"),
    "/activity": (overview.activity, "activity"),
    "/stats": (numbers.stats, "stats"),
    "/standup": (standup.standup, "standup"),
    "/lessons": (lessons.lessons, "lessons"),
    "/secrets": (leaks.leaks, "secrets"),
    "/sources": (overview.sources, "sources"),
    "/compare": (session_views.compare, "compare"),
    "/splice": (actions.splice, "splice"),
    "/session/{session:path}": (reading.session, "session"),
    "/structure/{session:path}": (session_views.structure, "structure"),
    "/changes/{session:path}": (session_views.changes, "changes"),
    "/handoff/{session:path}": (actions.handoff, "handoff"),
    "/resume/{session:path}": (actions.resume, "resume"),
    "/port/{session:path}": (actions.port, "port"),
    "/share/{session:path}": (sharing.share, "sharing"),
    "/download/{session:path}": (sharing.download, ""),
    "/part/labels/{session:path}": (labels.labels, "_labels"),
    "/part/candidates": (candidates.candidates, "_candidates"),
    "/part/results": (search.results, "_results"),
    "/part/found/{session:path}": (reading.found, "_found"),
    "/part/events/{session:path}": (reading.events, "_events"),
    "/part/entry/{session:path}": (reading.entry, "_entry"),
    "/part/outline/{session:path}": (reading.outline, "_outline"),
    "/part/live/{session:path}": (reading.live, "_live"),
    "/part/feed": (overview.feed, "_feed"),
}
_POSTED = ("sources", "splice", "handoff", "resume", "port", "_labels")
_USUAL_PORT = 7410


class Site:
    def __init__(self, caller: Caller, dropped: drops.Drops, run: api.RunCommand) -> None:
        self._caller = caller._replace(raw=False, follow=last_result)
        self._drops = dropped
        self._run = run
        self._written = Written()

    def app(self) -> Starlette:
        views = [
            Route(
                path,
                self._endpoint(view, template),
                methods=["GET", "POST"] if template in _POSTED else ["GET"],
            )
            for path, (view, template) in _VIEWS.items()
        ]
        routes = [
            *views,
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
            *api.routes(self._caller, self._run),
            *drop_routes.routes(self._caller, self._drops),
            Mount("/drop/{drop}", routes=views),
        ]
        return Starlette(routes=routes, exception_handlers={404: _no_page, 405: _no_page})

    def _endpoint(self, view: View, template: str) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            given = (
                QueryParams(await request.body())
                if request.method == "POST"
                else request.query_params
            )
            return await run_in_threadpool(self._shown, request, given, view, template)

        return endpoint

    def _shown(self, request: Request, given: QueryParams, view: View, template: str) -> Response:
        around: Json = {"given": given, "view": template, "base": "", "drop": None}
        try:
            drop = (
                self._drops.get(request.path_params["drop"])
                if "drop" in request.path_params
                else None
            )
            around |= {"base": f"/drop/{drop.id}", "drop": drop} if drop else {}
            with connect(drop.caller if drop else self._caller) as connection:
                session = well_formed(request.path_params.get("session", ""))
                is_post = request.method == "POST"
                visit = Visit(connection, given, session, is_post, drop is not None, self._written)
                shown = view(visit)
            if isinstance(shown, Response):
                return shown
            return HTMLResponse(
                page(template, **around, **shown, notices=list(visit.notices.values()))
            )
        except Exception as fault:
            template = "_error" if template.startswith("_") else "error"
            return failures.as_page(fault, template, around)


def _no_page(request: Request, fault: Exception) -> Response:
    if api.is_asked(request) and isinstance(fault, HTTPException):
        return api.no_address(fault.status_code)
    error = ThreadlineError("not_found", "There is no such page.", "Start from Search.")
    return failures.as_page(error, "error", {})


def serve(
    caller: Caller, port: int | None, opens: bool, renews: bool, as_json: bool, run: api.RunCommand
) -> None:
    data = DataDir.locate(caller.home)
    with _listening(port) as listener, drops.opened(data) as dropped:
        if renews:
            access.renew(data)
        port = listener.getsockname()[1]
        granting = access.Access(data, port)
        token = granting.token
        url = f"http://127.0.0.1:{port}/?token={token}"
        # Other users can read the browser's command line, so what stands there must be worthless
        # once it is used.
        one_time_key = secrets.token_urlsafe(24) if opens else ""
        guarded = Guard(Site(caller, dropped, run).app(), granting, one_time_key)
        config = uvicorn.Config(
            guarded,
            log_level="error",
            access_log=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=2,
        )
        with granting.published():
            if as_json:
                output.print_json({"url": url, "port": port, "token": token})
            else:
                output.say(url)
            output.note("The viewer is running. Press Ctrl-C to stop it.")
            if opens:
                threading.Thread(
                    target=webbrowser.open,
                    args=(f"http://127.0.0.1:{port}/?once={one_time_key}",),
                    daemon=True,
                ).start()
            uvicorn.Server(config).run([listener])


def _listening(port: int | None) -> socket.socket:
    """Listen on loopback. The usual port keeps bookmarks working."""
    try:
        return socket.create_server(("127.0.0.1", _USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            output.remarks([f"Port {_USUAL_PORT} is taken, so bookmarks lead to whatever has it."])
            return socket.create_server(("127.0.0.1", 0))
        raise ThreadlineError(
            "cannot_listen",
            f"Cannot listen on port {port}: {error.strerror}.",
            "Choose another with --port.",
        ) from None
