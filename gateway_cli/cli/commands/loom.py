"""threadline loom"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.cli.port_options import Budget, DryRun, Folder, To


def loom(
    context: typer.Context,
    session: options.SessionId,
    at: Annotated[
        int | None,
        typer.Option(
            min=0,
            callback=options.bounded,
            metavar="SEQ",
            help="The last event to keep. Default: all.",
        ),
    ] = None,
    grafts: Annotated[
        list[str] | None,
        typer.Option("--graft", metavar="ID[:A..B]", help="Then this span. Repeatable."),
    ] = None,
    prompt: Annotated[
        str, typer.Option(metavar="TEXT", help="Then this new prompt.", show_default=False)
    ] = "",
    generate: Annotated[
        bool,
        typer.Option(
            "--generate", help="Send it, masked, to the model in the settings, and add the reply."
        ),
    ] = False,
    to: To = "",
    cwd: Folder = None,
    budget: Budget = "",
    dry_run: DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Fork a session at an event, and let it go on another way. It stays with its agent unless --to
    names one.

    Example: threadline loom 3f2a9c1e --at 41 --prompt "Try it without the cache"
    """
    from gateway_cli.operations.ports import fork_session
    from gateway_cli.terminal.handoffs import print_port

    with connected(context) as connection:
        outcome = fork_session(
            connection,
            session,
            at=at,
            grafts=grafts,
            prompt=prompt,
            generate=generate,
            to=to,
            cwd=cwd,
            budget=budget,
            dry_run=dry_run,
        )
    print_port(outcome, as_json)
