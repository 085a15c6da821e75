"""Lets in only the browser that was given this launch's token, and only from the viewer's own pages."""

import hmac

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
        " form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    # With no-referrer, a browser would send a form's origin as "null".
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self._app, self._token = app, token
        # A page on another site can point its own name at this machine, but then sends that name.
        self._hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}
        self._cookie = f"threadline-{port}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        request = Request(scope)
        is_first = self._is_token(request.query_params.get("token"))
        refusal = self._refusal(request, is_first)

        async def guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if is_first and not refusal:
                    headers.append("Set-Cookie", f"{self._cookie}={self._token}; Path=/; HttpOnly; SameSite=Strict")
            await send(message)

        await (refusal or self._app)(scope, receive, guarded)

    def _refusal(self, request: Request, is_first: bool) -> PlainTextResponse | None:
        headers, origin = request.headers, request.headers.get("origin")
        is_foreign = origin not in (None, f"http://{headers.get('host')}")
        # Another port of this machine is the same site, so the cookie would go along with its pages' requests.
        is_led_here = headers.get("sec-fetch-site") in ("same-site", "cross-site") and not is_first
        if headers.get("host") not in self._hosts or is_foreign or is_led_here:
            return PlainTextResponse("This viewer answers only its own pages, at the address that it printed.", 403)
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        if not (is_first or self._is_token(request.cookies.get(self._cookie)) or self._is_token(bearer)):
            return PlainTextResponse(
                "Open the address that `threadline ui` printed. It holds this launch's token.", 401
            )
        return None

    def _is_token(self, offered: str | None) -> bool:
        return hmac.compare_digest((offered or "").encode(), self._token.encode())
