"""The addresses by which files are dropped, added to the archive and closed."""

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from gateway_cli.services.caller import Caller
from gateway_cli.viewer import failures
from gateway_cli.viewer.drops import Drops
from gateway_cli.viewer.renderer import page


def routes(caller: Caller, drops: Drops) -> list[Route]:
    async def receive(request: Request) -> Response:
        name = request.query_params.get("name", "")
        try:
            drop = await drops.receive(name, request.stream(), request.path_params.get("drop"))
        except Exception as fault:
            return failures.as_page(fault, "_error", {})
        return JSONResponse({"url": f"/drop/{drop.id}/"})

    async def end(request: Request) -> Response:
        drop = request.path_params["drop"]
        try:
            if "keep" in QueryParams(await request.body()):
                await run_in_threadpool(drops.keep, drop, caller)
                return RedirectResponse(f"/added/{drop}", 303)
            await run_in_threadpool(drops.discard, drop)
        except Exception as fault:
            return failures.as_page(fault, "error", {})
        return RedirectResponse("/", 303)

    def added(request: Request) -> Response:
        try:
            reports = drops.reports(request.path_params["drop"])
        except Exception as fault:
            return failures.as_page(fault, "error", {})
        return HTMLResponse(page("added", base="", reports=reports))

    return [
        Route("/drop", receive, methods=["POST"]),
        Route("/drop/{drop}/more", receive, methods=["POST"]),
        Route("/drop/{drop}/end", end, methods=["POST"]),
        Route("/added/{drop}", added),
    ]
