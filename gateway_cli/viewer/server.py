"""The viewer's routes, and the server that listens on loopback."""

import logging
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
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from gateway_cli.services.caller import Caller, last_result
from gateway_cli.services.connection import connect
from gateway_cli.terminal import output
from gateway_cli.viewer import drops
from gateway_cli.viewer.guard import Guard
from gateway_cli.viewer.page import Json, Visit
from gateway_cli.viewer.renderer import templates
from gateway_cli.viewer.views import actions, overview, reading, search
from gateway_cli.viewer.views import session as session_views
from threadline.config.data_dir import DataDir
from threadline.errors import ThreadlineError, explain
from threadline.text import well_formed

log = logging.getLogger(__name__)

View = Callable[[Visit], Json]
# An id may hold a slash, so it comes last.
# Templates that start with an underscore are parts of pages, for the script.
_VIEWS: dict[str, tuple[View, str]] = {
    "/": (search.search, "search"),
    "/projects": (overview.projects, "projects"),
    "/project": (overview.project, "project"),
    "/activity": (overview.activity, "activity"),
    "/stats": (overview.stats, "stats"),
    "/sources": (overview.sources, "sources"),
    "/compare": (session_views.compare, "compare"),
    "/splice": (actions.splice, "splice"),
    "/session/{session:path}": (reading.session, "session"),
    "/structure/{session:path}": (session_views.structure, "structure"),
    "/changes/{session:path}": (session_views.changes, "changes"),
    "/handoff/{session:path}": (actions.handoff, "handoff"),
    "/part/results": (search.results, "_results"),
    "/part/found/{session:path}": (reading.found, "_found"),
    "/part/events/{session:path}": (reading.events, "_events"),
    "/part/entry/{session:path}": (reading.entry, "_entry"),
    "/part/outline/{session:path}": (reading.outline, "_outline"),
    "/part/live/{session:path}": (reading.live, "_live"),
    "/part/feed": (overview.feed, "_feed"),
}
_POSTED = ("sources", "splice", "handoff")
_STATUSES = {"not_found": 404, "usage": 400, "ambiguous": 400, "bad_zip": 400, "too_large": 413}
_USUAL_PORT = 7410


class Site:
    def __init__(self, caller: Caller, dropped: drops.Drops) -> None:
        self._caller = caller._replace(raw=False, follow=last_result)
        self._drops = dropped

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
            Route("/drop", self._receive, methods=["POST"]),
            Route("/drop/{drop}/end", self._end_drop, methods=["POST"]),
            Mount("/drop/{drop}", routes=views),
        ]
        return Starlette(routes=routes, exception_handlers={404: self._no_page})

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
                visit = Visit(
                    connection, given, session, request.method == "POST", drop is not None
                )
                shown = view(visit)
            return HTMLResponse(
                _page(template, **around, **shown, notices=list(visit.notices.values()))
            )
        except Exception as fault:
            return _failure(fault, "_error" if template.startswith("_") else "error", around)

    async def _receive(self, request: Request) -> Response:
        try:
            drop = await self._drops.receive(request.query_params.get("name", ""), request.stream())
        except Exception as fault:
            return _failure(fault, "_error", {})
        return JSONResponse({"url": f"/drop/{drop.id}/"})

    async def _end_drop(self, request: Request) -> Response:
        try:
            drop = self._drops.get(request.path_params["drop"])
            if "keep" in QueryParams(await request.body()):
                await run_in_threadpool(drops.take_in, self._caller, drop.file)
        except Exception as fault:
            return _failure(fault, "error", {})
        await run_in_threadpool(self._drops.discard, drop)
        return RedirectResponse("/", 303)

    async def _no_page(self, request: Request, fault: Exception) -> Response:
        return _failure(
            ThreadlineError("not_found", "There is no such page.", "Start from Search."),
            "error",
            {},
        )


def _page(template: str, **values: object) -> str:
    return well_formed(templates().get_template(f"{template}.html").render(values))


def _failure(fault: Exception, template: str, around: Json) -> Response:
    if (error := explain(fault)).kind == "internal":
        log.exception("A view failed")
    return HTMLResponse(
        _page(template, **{"base": "", **around}, error=error), _STATUSES.get(error.kind, 500)
    )


def serve(caller: Caller, port: int | None, opens: bool, as_json: bool) -> None:
    with _listening(port) as listener, drops.opened(DataDir.locate(caller.home)) as dropped:
        port = listener.getsockname()[1]
        token = secrets.token_urlsafe(24)
        url = f"http://127.0.0.1:{port}/?token={token}"
        # Other users can read the browser's command line, so what stands there must be worthless
        # once it is used.
        one_time_key = secrets.token_urlsafe(24) if opens else ""
        guarded = Guard(Site(caller, dropped).app(), port, token, one_time_key)
        config = uvicorn.Config(
            guarded,
            log_level="error",
            access_log=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=2,
        )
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
            return socket.create_server(("127.0.0.1", 0))
        raise ThreadlineError(
            "cannot_listen",
            f"Cannot listen on port {port}: {error.strerror}.",
            "Choose another with --port.",
        ) from None
