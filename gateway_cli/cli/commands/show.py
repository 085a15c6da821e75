"""threadline show"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output


def show(
    context: typer.Context,
    session: options.SessionId,
    # An option cannot have an optional value, so the number is an argument.
    compaction: Annotated[
        int | None,
        typer.Argument(
            min=1,
            callback=options.bounded,
            metavar="[N]",
            help="With --pre-compaction: which one, from 1.",
            show_default=False,
        ),
    ] = None,
    pre_compaction: Annotated[
        bool,
        typer.Option("--pre-compaction", help="What the last compaction, or the Nth, replaced."),
    ] = False,
    span: Annotated[
        str | None,
        typer.Option(
            "--range", metavar="A..B", help="Events A to B, both included. Either may be left out."
        ),
    ] = None,
    around: Annotated[
        int | None,
        typer.Option(
            min=0,
            callback=options.bounded,
            metavar="SEQ",
            help="This event in full, and its neighbours.",
        ),
    ] = None,
    neighbours: Annotated[
        int,
        typer.Option(
            "--context",
            min=0,
            callback=options.bounded,
            metavar="N",
            help="Events on each side of --around.",
        ),
    ] = 3,
    last: Annotated[
        int | None,
        typer.Option(min=1, callback=options.bounded, metavar="N", help="The last N events."),
    ] = None,
    offset: Annotated[
        int,
        typer.Option(
            min=0,
            callback=options.bounded,
            metavar="N",
            help="Skip the first N characters of each text.",
        ),
    ] = 0,
    conversation: Annotated[
        bool, typer.Option("--conversation", help="Leave out tools, thinking and injected context.")
    ] = False,
    full: Annotated[bool, typer.Option("--full", help="Fold and cut nothing.")] = False,
    limit: options.Limit = None,
    cursor: options.Cursor = None,
    no_redact: options.NoRedact = False,
    as_json: options.Json = False,
) -> None:
    """Read a session.

    Example: threadline show 3f2a9c1e --around 42
    """
    from gateway_cli.operations.sessions import event_named, read_session
    from gateway_cli.terminal.sessions import print_transcript

    session, around = event_named(session, around)
    with connected(context) as connection:
        reply = read_session(
            connection,
            session,
            span=span,
            around=around,
            neighbours=neighbours,
            last=last,
            pre_compaction=pre_compaction,
            compaction=compaction,
            conversation=conversation,
            offset=offset,
            full=full,
            limit=limit,
            cursor=cursor,
            raw=no_redact,
        )
    output.answer(reply, as_json, print_transcript, full, around, span)
