"""pack"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.commands.continuing import Budget
from gateway_cli.terminal import output
from threadline import agents
from threadline.errors import usage
from threadline.text import well_formed

if TYPE_CHECKING:
    from gateway_cli.services.connection import Connection
    from threadline.v1.pack_pb2 import PackRequest, PackResponse


class Form(StrEnum):
    digest = "digest"
    system = "system"
    session = "session"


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
    budget: Budget = "compact",
    form: Annotated[
        Form | None,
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
    from gateway_cli.cli.commands.porting import report
    from gateway_cli.services.connection import connect
    from threadline.v1.pack_pb2 import Form as Forms
    from threadline.v1.pack_pb2 import PackRequest

    form, to = form or (Form.session if to else Form.digest), to.lower()
    if (form == Form.session) != bool(to):
        raise usage(
            "--format session and --to go together.",
            "Give --to AGENT for a session, and neither for text.",
        )
    wanted = options.session_filter(providers, repo, since, until, host)
    request = PackRequest(task=" ".join(task), filter=wanted, budget=budget)
    request.MergeFrom(
        PackRequest(
            form=Forms.Value(f"FORM_{form.upper()}"), asking=context.obj.asking, to_agent=to
        )
    )
    written = None
    with connect(context) as connection:
        if agents.get(to).has_writer:
            from gateway_cli.port import copies, destinations

            request.cwd = str(Path.cwd())
            request.facts.update(
                destinations.facts(to, destinations.root(to, connection.data), request.cwd)
            )
        packed = (
            _generated(connection, request) if generate else connection.continuity().Pack(request)
        )
        if packed.HasField("plan"):
            written = copies.carry_out(connection, packed.plan, dry_run=False)
            packed.ClearField("plan")
    if as_json:
        reply = {
            key: value for key, value in output.plain(packed).items() if key not in ("plan", "chat")
        }
        output.print_json({**reply, "written": written})
    elif written:
        report(written, as_json=False)
    elif packed.relevant:
        output.say(packed.text)
    output.notices(packed.notices)


def _generated(connection: "Connection", request: "PackRequest") -> "PackResponse":
    from gateway_cli.port import model_calls

    endpoint = model_calls.endpoint(connection.data)
    request.as_chat = True
    packed: PackResponse = connection.continuity().Pack(request)
    if packed.relevant:
        request.as_chat, request.reply = (
            False,
            well_formed(model_calls.reply(endpoint, packed.chat)),
        )
        packed = connection.continuity().Pack(request)
    return packed
