"""context, hook, mcp and schema: what agents run"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.commands.continuing import Budget
from gateway_cli.terminal import output

ReadOnly = Annotated[bool, typer.Option("--read-only", help="Leave out the tools that write.")]


def context_(
    context: typer.Context,
    where: options.Where = ".",
    thread: options.Thread = "",
    budget: Budget = "compact",
    as_json: options.Json = False,
) -> None:
    """Say what the work here is and where it stopped, as a starting agent is told.

    Example: threadline context --budget balanced
    """
    from gateway_cli.git import facts as git_facts
    from gateway_cli.operations import start_context
    from gateway_cli.services.connection import connect
    from threadline.v1.hooks_pb2 import ChooseContextRequest, WriteContextRequest

    folder = git_facts.existing_place(where).worktree
    which = ChooseContextRequest(thread=thread, asking=context.obj.asking)
    with connect(context) as connection:
        notices = connection.refresh(patience=5)
        written = start_context.context(
            connection, folder, which, WriteContextRequest(budget=budget)
        )
    written.notices.extend(notices)
    if not (written.text or any(notice.kind == "excluded" for notice in written.notices)):
        message = (
            "No thread is active here, and no agent worked here in the last day."
            " `list` and `search` look further."
        )
        written.notices.add(kind="no_context", message=message)
    if as_json:
        output.print_json(
            {
                key: value
                for key, value in output.plain(written).items()
                if key not in ("path", "handoff")
            }
        )
    elif written.text:
        output.say(written.text)
    output.notices(written.notices)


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
    from gateway_cli.hooks import entry, handler

    said = [""]
    handler.fire(entry.Invocation(context.obj._replace(raw=False), agent, event, test), said.append)
    print(said[-1], end="")


def mcp(
    context: typer.Context,
    repo: Annotated[
        str | None,
        typer.Option(
            "--repo", "-r", metavar="REPO", help="Let every tool see only this repository."
        ),
    ] = None,
    read_only: ReadOnly = False,
) -> None:
    """Serve the archive to an agent over MCP, on stdio.

    Example: threadline mcp --repo . --read-only
    """
    from gateway_cli.mcp import server

    server.serve(context.obj, repo and options.work_tree(context, repo), read_only)


def schema(read_only: ReadOnly = False, as_json: options.Json = False) -> None:
    """Print the MCP tools, each with the command that it runs.

    Example: threadline schema --json
    """
    from gateway_cli.mcp import tools

    offered = tools.offered(read_only).values()
    if as_json:
        commands = {tool.name: tool.command_line for tool in offered}
        definitions = [tool.definition for tool in offered]
        output.print_json(
            {
                "instructions": tools.INSTRUCTIONS,
                "tools": definitions,
                "commands": commands,
                "notices": [],
            }
        )
        return
    for tool in offered:
        output.say(
            (tool.name, "bold"),
            f"({', '.join(tool.arguments)})",
            (f"  threadline {tool.command_line}", "dim"),
        )
