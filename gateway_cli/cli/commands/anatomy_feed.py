"""feed"""

import select
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.terminal import output
from threadline.text import one_line

if TYPE_CHECKING:
    from gateway_cli.services.connection import Connection
    from threadline.v1.anatomy_pb2 import FeedItem
    from threadline.v1.history_pb2 import Notice
    from threadline.v1.search_pb2 import FeedRequest

_POLL_SECONDS, _SCAN_SECONDS, _WORKER_CHECK_SECONDS = 0.25, 1.0, 10


def feed(
    context: typer.Context,
    providers: options.Providers = None,
    repo: options.Repo = None,
    host: options.Host = None,
    session: Annotated[
        str | None, typer.Option(metavar="ID", help="Only this session and its sub-agents.")
    ] = None,
    kinds: Annotated[
        list[str] | None,
        typer.Option("--kind", metavar="KIND", help="Such as user or tool_call. Repeatable."),
    ] = None,
    origins: Annotated[
        list[str] | None,
        typer.Option("--origin", metavar="WHO", help="Such as human or agent. Repeatable."),
    ] = None,
    failed: Annotated[
        bool, typer.Option("--failed", help="Only tool calls that failed, and their output.")
    ] = False,
    last: Annotated[
        int,
        typer.Option(
            min=0, callback=options.bounded, metavar="N", help="Start with the last N events."
        ),
    ] = 0,
    limit: Annotated[
        int | None,
        typer.Option(
            "--limit",
            "-n",
            min=1,
            callback=options.bounded,
            metavar="N",
            help="End after N events.",
        ),
    ] = None,
    cursor: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Go on after the event with this cursor.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")] = False,
) -> None:
    """Follow every agent's events as they happen, until Ctrl-C.

    Example: threadline feed --repo . --kind user --kind assistant
    """
    with suppress(KeyboardInterrupt):
        from gateway_cli.services.connection import connect
        from threadline.v1.history_pb2 import Kind, Origin
        from threadline.v1.search_pb2 import FeedRequest

        request = FeedRequest(
            filter=options.session_filter(providers, repo, None, None, host),
            session=session or "",
            kinds=options.enum_names("--kind", kinds, Kind.keys()),
            origins=options.enum_names("--origin", origins, Origin.keys()),
            failed=failed,
            tail=last,
            cursor=cursor or "",
        )
        with connect(context) as connection:
            for item in islice(_follow(connection, request), limit):
                (output.print_message if as_json else _print)(item)


def _follow(connection: "Connection", request: "FeedRequest") -> Iterator["FeedItem"]:
    told: set[str] = set()

    def tell(notices: Iterable["Notice"]) -> None:
        news = [notice for notice in notices if notice.kind not in told]
        told.update(notice.kind for notice in news)
        output.notices(news)

    # Otherwise a backlog would pass for what is happening now.
    tell(connection.refresh(request.filter.providers))
    response = connection.search().Feed(request)
    output.note(("Following. Ctrl-C ends it.", "dim"))
    is_watched, checked = connection.has_worker(), time.monotonic()
    while True:
        tell(response.notices)
        yield from response.items
        if not response.more:
            if _reader_left(within=_POLL_SECONDS if is_watched else _SCAN_SECONDS):
                return
            if not is_watched:
                tell(connection.refresh(request.filter.providers))
            elif time.monotonic() > checked + _WORKER_CHECK_SECONDS:  # It may have idled out.
                is_watched, checked = connection.has_worker(), time.monotonic()
        request.cursor = response.next_cursor
        response = connection.search().Feed(request)


def _reader_left(within: float) -> bool:
    """Waits. A write would show a closed pipe too, but the next event may be hours away."""
    if sys.platform == "win32":
        time.sleep(within)
        return False
    try:
        poll = select.poll()
        poll.register(sys.stdout, 0)
    except (
        AttributeError,
        OSError,
    ):  # Some macOS builds have no poll, and a stream may have no descriptor.
        time.sleep(within)
        return False
    if happened := poll.poll(within * 1000):
        if happened[0][1] & (select.POLLERR | select.POLLHUP):
            return True
        time.sleep(within)  # macOS cannot poll a terminal, and says so at once.
    return False


def _print(item: "FeedItem") -> None:
    from gateway_cli.terminal import display

    event = item.event
    marks = "".join(f" [{mark}]" for mark in display.event_marks(event))
    display.prose(
        (f"{display.when(event.at, '%H:%M:%S') if event.HasField('at') else '--:--:--'}  ", "dim"),
        (f"{item.short_id} #{event.seq}  ", "cyan"),
        (f"{display.folder_name(item.repo)}  ", "dim"),
        (
            f"{display.speaker(event.kind, event.origin, event.tool.name)}{marks}: ",
            "bold red" if event.tool.outcome == event.tool.OUTCOME_FAILED else "bold",
        ),
        one_line(event.tool.command or display.event_text(event), 160),
    )
    sys.stdout.flush()
