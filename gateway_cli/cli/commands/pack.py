"""threadline pack"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.operations.choices import PackForm
from gateway_cli.terminal import output


def pack(
    context: typer.Context,
    task: Annotated[
        list[str],
        typer.Argument(metavar="TASK", help="What you are about to do, in a sentence or two."),
    ],
    providers: options.Providers = None,
    repo: options.Repo = None,
    since: options.Since = None,
    until: options.Until = None,
    host: options.Host = None,
    budget: options.Budget = "compact",
    form: Annotated[
        PackForm | None,
        typer.Option(
            "--format", "-f", help="Instructions (the default), a system prompt or a session."
        ),
    ] = None,
    to: Annotated[
        str,
        typer.Option(
            "--to",
            metavar="AGENT",
            help="Write it as a session in this folder.",
            show_default=False,
        ),
    ] = "",
    generate: Annotated[
        bool,
        typer.Option(
            "--generate",
            help="Send it, masked, to the model in the settings, which writes a digest.",
        ),
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Gather what past sessions know about a task, or say that none does.

    Example: threadline pack "retry failed webhooks with a backoff" --to codex
    """
    from gateway_cli.operations.filters import session_filter
    from gateway_cli.operations.packs import make_pack
    from gateway_cli.terminal.packs import print_pack

    wanted = session_filter(providers, repo, since, until, host)
    with connected(context) as connection:
        reply = make_pack(connection, " ".join(task), wanted, budget, form, to, generate)
    output.answer(reply, as_json, print_pack)
