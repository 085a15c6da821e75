"""Lets in only the browser that was given this launch's token, and only from the viewer's own
pages.

It sets no cookie, which a browser would send to every other port of this machine. static/token.js
holds the token, and gets the next launch's under /access/.
"""

from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gateway_cli.viewer import api, failures
from gateway_cli.viewer.access import Access, is_same
from threadline.errors import ThreadlineError

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
        " connect-src 'self'; manifest-src 'self';"
        " form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    # With no-referrer, a browser would send a form's origin as "null".
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_STATIC = Path(__file__).with_name("static")
# A browser that has the token comes here on a reload or from a bookmark, and the script asks again
# with it.
_LOCKED = """<!doctype html>
<html lang="en" data-locked>
<meta charset="utf-8">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="/static/icon.svg">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="stylesheet" href="/static/theme.css">
<link rel="stylesheet" href="/static/layout.css">
<title>threadline</title>
<script src="/static/token.js"></script>
<main>
<h1>This browser has not been let in</h1>
<p>Open the address that <code>threadline ui</code> printed. It holds this launch's token.</p>
<p>From then on, bookmarks to 127.0.0.1 open here whenever the viewer runs on this port.</p>
</main>
</html>
"""


class Guard:
    def __init__(self, app: ASGIApp, access: Access, one_time_key: str = "") -> None:
        """Guard an application.

        `one_time_key` can be exchanged for the token once.
        """
        self._app = app
        self._access = access
        self._token = access.token
        self._one_time_key = one_time_key
        # A page on another site can point its own name at this machine, but then sends that name.
        self._hosts = {f"127.0.0.1:{access.port}", f"localhost:{access.port}"}
        # A page cannot send a token for its scripts and styles. They hold nothing of the archive.
        self._public = {f"/static/{file.name}" for file in _STATIC.iterdir()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        answer = self._own_answer(Request(scope))

        async def guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if answer is None and message["status"] == 303:
                    headers["location"] = self._with_token(headers["location"])
            await send(message)

        await (answer or self._app)(scope, receive, guarded)

    def _with_token(self, address: str) -> str:
        """Where a posted form leads. The browser follows it before any script can add the token."""
        return f"{address}{'&' if '?' in address else '?'}token={self._token}"

    def _own_answer(self, request: Request) -> Response | None:
        """None lets the request through."""
        headers = request.headers
        origin = request.headers.get("origin")
        has_one_time_key = is_same(request.query_params.get("once"), self._one_time_key)
        is_in_address = has_one_time_key or is_same(request.query_params.get("token"), self._token)
        is_foreign = origin not in (None, f"http://{headers.get('host')}")
        # Another port of this machine counts as the same site.
        is_led_here = (
            headers.get("sec-fetch-site") in ("same-site", "cross-site") and not is_in_address
        )
        if headers.get("host") not in self._hosts or is_foreign or is_led_here:
            message = "This viewer answers only its own pages, at the address that it printed."
            if api.is_asked(request):
                error = ThreadlineError("forbidden", message, "Send no other Host or Origin.")
                return failures.as_json(error, 403)
            return PlainTextResponse(message, 403)
        if has_one_time_key:
            self._one_time_key = ""
            return RedirectResponse(f"/?token={self._token}", 303)
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        has_token = is_in_address or is_same(bearer, self._token)
        if granted := self._granted(request, has_token):
            return granted
        if has_token or request.scope["path"] in self._public:
            return None
        if api.is_asked(request):
            fix = "Send the one that `threadline ui` printed, as `Authorization: Bearer TOKEN`."
            error = ThreadlineError("unauthenticated", "This launch's token is missing.", fix)
            return failures.as_json(error, 401)
        return HTMLResponse(_LOCKED, 401)

    def _granted(self, request: Request, has_token: bool) -> Response | None:
        """The steps by which a browser keeps its access from one launch to the next."""
        path = request.scope["path"]
        if path == "/access/challenge":
            return PlainTextResponse(self._access.challenge)
        if path == "/access/token" and self._access.is_proof(request.headers.get("x-proof")):
            return PlainTextResponse(self._token)
        if path == "/access/key" and has_token:
            # Another program can answer to localhost on ::1, even while the viewer runs.
            if request.headers["host"].startswith("localhost"):
                return Response(status_code=204)
            return PlainTextResponse(self._access.browser_key())
        return None
