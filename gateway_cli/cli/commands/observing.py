"""observe and await-message"""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.terminal import output
from threadline.errors import PARTLY_DONE
from threadline.text import count

if TYPE_CHECKING:
    from gateway_cli.services.connection import Connection
    from threadline.v1.search_pb2 import ObserveRequest, ObserveResponse

_FIRST_EVENTS = 10
_POLL_SECONDS = 0.25


def observe(
    context: typer.Context,
    session: options.SessionId,
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """Read a session's new events since a cursor, or without one its last few.

    Example: threadline observe 3f2a9c1e
    """
    from gateway_cli.services.connection import connect
    from threadline.v1.search_pb2 import ObserveRequest

    request = ObserveRequest(
        session=session, cursor=cursor or "", limit=limit or 0, tail=limit or _FIRST_EVENTS
    )
    with connect(context) as connection:
        notices = connection.refresh(patience=1)
        response = connection.search().Observe(request)
    response.notices.extend(notices)
    _print(response, as_json)


def await_message(
    context: typer.Context,
    session: options.SessionId,
    pattern: Annotated[
        str, typer.Argument(metavar="PATTERN", help="An RE2 regular expression. Case is ignored.")
    ],
    timeout: Annotated[
        int, typer.Option(min=0, max=600, metavar="SECONDS", help="How long to wait.")
    ] = 45,
    cursor: options.Cursor = None,
    as_json: options.Json = False,
) -> None:
    """Wait until the person or the agent in a session says something that matches.

    It starts from now, or from the cursor of an earlier call or of `observe`. After the timeout it
    exits with 3.

    Example: threadline await-message 3f2a9c1e "tests (pass|fail)" --timeout 300
    """
    from gateway_cli.services.connection import connect
    from threadline.v1.search_pb2 import ObserveRequest

    request, due = (
        ObserveRequest(session=session, pattern=pattern, cursor=cursor or "", limit=1),
        time.monotonic(),
    )
    with connect(context) as connection:
        notices = connection.refresh(patience=1)
        response = _first_match(context, connection, request, due + timeout)
    response.notices.extend(notices)
    if not response.events:
        message = (
            f"Nothing matched in {count(timeout, 'second')}."
            " Wait again with this cursor, and nothing is missed."
        )
        response.notices.add(kind="timed_out", message=message)
    _print(response, as_json, matched=bool(response.events))
    if not response.events:
        raise typer.Exit(PARTLY_DONE)


def _first_match(
    context: typer.Context, connection: "Connection", request: "ObserveRequest", due: float
) -> "ObserveResponse":
    is_watched, gone = connection.has_worker(), context.obj.gone
    while True:
        response = connection.search().Observe(request)
        if response.events or time.monotonic() >= due or (gone and gone.is_set()):
            return response
        request.session, request.cursor = response.session.id, response.next_cursor
        if not response.more:
            time.sleep(_POLL_SECONDS)
            if not is_watched:
                connection.refresh([response.session.provider])


def _print(response: "ObserveResponse", as_json: bool, **more: bool) -> None:
    from gateway_cli.terminal import display

    if as_json:
        output.print_json({**more, **output.plain(response)})
    else:
        for event in response.events:
            display.event(event, whole=False)
        output.note((f"\nGo on with --cursor {response.next_cursor}", "dim"))
    output.notices(response.notices)
