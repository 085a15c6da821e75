"""threadline feed"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.replies.plain_json import plain
from gateway_cli.terminal import output

if TYPE_CHECKING:
    from gateway_cli.services.connection import Connection
    from threadline.v1.anatomy_pb2 import FeedItem
    from threadline.v1.search_pb2 import FeedRequest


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
            min=0,
            callback=options.bounded,
            metavar="N",
            help="Start with the N events that were archived last.",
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
        from gateway_cli.operations.filters import session_filter
        from gateway_cli.operations.live_events import feed_request
        from gateway_cli.terminal.live_events import print_feed_item

        wanted = session_filter(providers, repo, host=host)
        request = feed_request(
            wanted,
            session=session,
            kinds=kinds,
            origins=origins,
            failed=failed,
            last=last,
            cursor=cursor,
        )
        with connected(context) as connection:
            for item in islice(_items(connection, request), limit):
                if as_json:
                    output.print_json(plain(item))
                else:
                    print_feed_item(item)


def _items(connection: "Connection", request: "FeedRequest") -> Iterator["FeedItem"]:
    from gateway_cli.operations.live_events import follow_feed
    from gateway_cli.terminal.live_events import reader_left

    for number, page in enumerate(follow_feed(connection, request, reader_left)):
        if number == 0:
            output.note(("Following. Ctrl-C ends it.", "dim"))
        output.notices(page.notices)
        yield from page.items
