"""The viewer's pages as single files, which hold no script and may make no request."""

import base64
from collections.abc import Iterator
from datetime import datetime
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from markupsafe import Markup
from starlette.datastructures import QueryParams

from gateway_cli.operations.transcripts import every_page
from gateway_cli.services.connection import Connection
from gateway_cli.viewer import transcript
from gateway_cli.viewer.page import Json, Visit
from gateway_cli.viewer.renderer import templates
from gateway_cli.viewer.views.dashboard import dashboard as dashboard_values
from threadline.v1 import search_pb2 as pb
from threadline.v1.history_pb2 import Event

_STYLES = ("theme.css", "layout.css", "numbers.css", "transcript.css")
_CHARACTERS = 50_000
_CUT = f"Events of over {_CHARACTERS:,} characters were cut; `threadline export` writes them whole."


def dashboard(
    connection: Connection, wanted: pb.SessionFilter, raw: bool, out: BinaryIO
) -> list[Json]:
    """Returns the notices."""
    visit = Visit(connection, QueryParams())
    _write("dashboard", out, visit, **dashboard_values(visit, wanted, raw))
    return list(visit.notices.values())


def share(connection: Connection, request: pb.ReadRequest, out: BinaryIO) -> tuple[str, list[Json]]:
    """Returns the session's id and the notices."""
    visit = Visit(connection, QueryParams())
    seen = set()

    def whole(session: str) -> Json:
        """A whole session, for a shared page.

        Its entries come a page at a time, as the template asks for them.
        """
        asked = pb.ReadRequest(
            session=session,
            raw=request.raw,
            personal_home=request.personal_home,
            most_characters=_CHARACTERS,
        )
        pages = every_page(connection, asked)
        first = next(pages)
        seen.add(first.session.id)
        children = transcript.subagents(connection, first.session)

        def entries() -> Iterator[Json]:
            held = list[Event]()
            for page in chain([first], pages):
                for notice in page.notices:
                    # The service's own words name a flag that `share` lacks.
                    message = _CUT if notice.kind == "truncated" else notice.message
                    visit.notices[message] = {"kind": notice.kind, "message": message}
                events, held = [*held, *page.events], []
                if page.next_cursor:
                    events, held = transcript.settled(events)
                yield from transcript.entries(events, children)

        return {
            "session": visit.took(first.session),
            "entries": entries(),
            "unplaced": children.get("", []),
        }

    shown = whole(request.session)
    _write(
        "share",
        out,
        visit,
        **shown,
        nested=lambda child: None if child in seen else whole(child),
        masked=not request.raw,
    )
    return shown["session"]["id"], list(visit.notices.values())


def _write(template: str, out: BinaryIO, visit: Visit, **values: object) -> None:
    style = "".join(
        Path(__file__).with_name("static").joinpath(name).read_text("utf-8") for name in _STYLES
    )
    around = {
        "standalone": True,
        "style": Markup(style),
        "style_hash": base64.b64encode(sha256(style.encode()).digest()).decode(),
        "written": datetime.now().astimezone().isoformat(),
        "notices": list(visit.notices.values()),
    }
    for part in templates().get_template(f"{template}.html").generate(**around, **values):
        out.write(part.encode("utf-8", "replace"))
