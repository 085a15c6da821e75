"""threadline hook"""

from typing import Annotated

import typer


def hook(
    context: typer.Context,
    agent: Annotated[
        str, typer.Argument(metavar="[AGENT]", help="Whose settings hold it.", show_default=False)
    ] = "",
    event: Annotated[
        str,
        typer.Argument(metavar="[EVENT]", help="start, turn, compact or end.", show_default=False),
    ] = "",
    test: Annotated[
        bool, typer.Option("--test", help="Attach nothing, and do not count as a live firing.")
    ] = False,
) -> None:
    """Answer an agent's hook, given its JSON on stdin. It exits with 0 within 3 seconds.

    `integrate install` puts it in the agents' settings. Both arguments default to what the JSON
    shows.

    Example: echo '{}' | threadline hook claude start --test
    """
    # The installed command takes a lighter way here, with a time limit: see main.py.

    from gateway_cli.hooks import handler
    from gateway_cli.hooks.invocation import Invocation

    said = [""]
    handler.fire(Invocation(context.obj._replace(raw=False), agent, event, test), said.append)
    print(said[-1], end="")
