"""threadline label"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output
from threadline.errors import usage


def label(
    context: typer.Context,
    session: options.SessionId,
    name: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Name it. The name works wherever an id does."),
    ] = None,
    no_name: Annotated[bool, typer.Option("--no-name", help="Remove its name.")] = False,
    tags: Annotated[
        list[str] | None, typer.Option("--tag", metavar="TAG", help="Add a tag. Repeatable.")
    ] = None,
    untags: Annotated[
        list[str] | None, typer.Option("--untag", metavar="TAG", help="Remove a tag. Repeatable.")
    ] = None,
    star: Annotated[
        bool | None,
        typer.Option("--star/--unstar", help="Star it, or remove its star.", show_default=False),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Name, tag or star a session. With no option, print its labels.

    Example: threadline label last --name "login rewrite" --tag auth --star
    """
    from gateway_cli.operations.labels import label_session
    from gateway_cli.terminal.sessions import print_labels

    if no_name and name is not None:
        raise usage("--name and --no-name exclude each other.", "Give one of them.")
    with connected(context) as connection:
        reply = label_session(
            connection,
            session,
            name="" if no_name else name,
            tags=tags or (),
            untags=untags or (),
            star=star,
        )
    output.answer(reply, as_json, print_labels)
