"""Lets in only the browser that was given this launch's token, and only from the viewer's own
pages.

It sets no cookie, which a browser would send to every other port of this machine. static/token.js
holds the token.
"""

import hmac
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
        " connect-src 'self';"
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
<title>threadline</title>
<script src="/static/token.js"></script>
<p>Open the address that <code>threadline ui</code> printed. It holds this launch's token.</p>
</html>
"""


class Guard:
    def __init__(self, app: ASGIApp, port: int, token: str, one_time_key: str = "") -> None:
        """Guard an application.

        `one_time_key` can be exchanged for the token once.
        """
        self._app = app
        self._token = token
        self._one_time_key = one_time_key
        # A page on another site can point its own name at this machine, but then sends that name.
        self._hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}
        # A page cannot send a token for its scripts and styles. They hold nothing of the archive.
        self._public = {f"/static/{file.name}" for file in _STATIC.iterdir()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        refusal = self._refusal(Request(scope))

        async def guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (refusal or self._app)(scope, receive, guarded)

    def _refusal(self, request: Request) -> Response | None:
        headers = request.headers
        origin = request.headers.get("origin")
        has_one_time_key = _is_same(request.query_params.get("once"), self._one_time_key)
        is_in_address = has_one_time_key or _is_same(request.query_params.get("token"), self._token)
        is_foreign = origin not in (None, f"http://{headers.get('host')}")
        # Another port of this machine counts as the same site.
        is_led_here = (
            headers.get("sec-fetch-site") in ("same-site", "cross-site") and not is_in_address
        )
        if headers.get("host") not in self._hosts or is_foreign or is_led_here:
            return PlainTextResponse(
                "This viewer answers only its own pages, at the address that it printed.", 403
            )
        if has_one_time_key:
            self._one_time_key = ""
            return RedirectResponse(f"/?token={self._token}", 303)
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        if is_in_address or _is_same(bearer, self._token) or request.scope["path"] in self._public:
            return None
        return HTMLResponse(_LOCKED, 401)


def _is_same(offered: str | None, secret: str) -> bool:
    return bool(secret) and hmac.compare_digest((offered or "").encode(), secret.encode())
