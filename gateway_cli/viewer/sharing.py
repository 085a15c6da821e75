"""A session as a file to give to someone. Secrets are always masked."""

import re
from io import BytesIO
from pathlib import Path

from starlette.responses import Response

from gateway_cli.exports.session_exports import Export
from gateway_cli.operations.sessions import find_session
from gateway_cli.viewer import files
from gateway_cli.viewer.page import Json, Visit
from threadline.errors import usage
from threadline.v1.search_pb2 import ReadRequest

_TYPES = {"html": "text/html", "md": "text/markdown"}


def share(visit: Visit) -> Json:
    return {"session": visit.took(find_session(visit.connection, visit.session))}


def download(visit: Visit) -> Response:
    ending = visit.text("format", "html")
    if ending not in _TYPES:
        raise usage(f"There is no format {ending!r}.", "Choose html or md.")
    session = find_session(visit.connection, visit.session)
    home = str(Path.home()) if visit.text("anonymize") else ""
    out = BytesIO()
    if ending == "html":
        files.share(visit.connection, ReadRequest(session=session.id, personal_home=home), out)
    else:
        Export(visit.connection.search(), session.id, raw=False, home=home).write_markdown(out)
    name = f"threadline-{re.sub(r'[^A-Za-z0-9_-]', '-', session.short_id)[:60]}.{ending}"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(out.getvalue(), headers=headers, media_type=_TYPES[ending])
