"""threadline schema"""

from gateway_cli.cli import options
from gateway_cli.terminal import output
from gateway_cli.terminal.pager import paged


def schema(read_only: options.ReadOnly = False, as_json: options.Json = False) -> None:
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
    with paged():
        for tool in offered:
            output.say(
                (tool.name, "bold"),
                f"({', '.join(tool.arguments)})",
                (f"  threadline {tool.command_line}", "dim"),
            )
