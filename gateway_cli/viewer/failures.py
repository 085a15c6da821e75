"""Turns an error into a reply, as a page or as JSON."""

import logging

from starlette.responses import HTMLResponse, Response

from gateway_cli.replies.plain_json import Json, dump, plain_error
from gateway_cli.viewer.renderer import page
from threadline.errors import ThreadlineError, explain

log = logging.getLogger(__name__)

_STATUSES = {
    **dict.fromkeys(("usage", "ambiguous", "bad_zip"), 400),
    **dict.fromkeys(("internal", "io", "disk_full", "damaged_archive"), 500),
    "not_found": 404,
    "too_large": 413,
    **dict.fromkeys(("busy", "locked", "rpc", "unavailable"), 503),
}
# Any other kind says that something on this machine, such as a missing agent, is in the way.
_CONFLICT = 409


def as_page(fault: Exception, template: str, around: Json) -> Response:
    error = _explained(fault)
    html = page(template, **{"base": "", **around}, error=error)
    return HTMLResponse(html, _STATUSES.get(error.kind, _CONFLICT))


def as_json(fault: Exception, status: int | None = None) -> Response:
    error = _explained(fault)
    status = status or _STATUSES.get(error.kind, _CONFLICT)
    return Response(dump(plain_error(error)), status, media_type="application/json")


def _explained(fault: Exception) -> ThreadlineError:
    error = explain(fault)
    if error.kind == "internal":
        log.exception("A view failed")
    return error
